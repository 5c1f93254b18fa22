/* From a formula, its data and its starts to surd_least_squares. */
#include "base/options.h"
#include "internal.h"
#include "solve/formula.h"

#include <math.h>
#include <surd/ops.h>

typedef struct {
    surd_formula *formula;
    surd_graph *graph;
    surd_store *store;
    surd_least_squares_options options;
    SD_ARRAY(surd_bound) bounds; /* the caller's, and then those that fix parameters */
    sd_arena arena;
} fitting;

static bool is_data(const fitting *work, const char *name) {
    return surd_graph_role(work->graph, name) == SURD_ROLE_INPUT;
}

static surd_status fail_without_column(const fitting *work, const char *what, const char *name) {
    work->formula->lacks_column = true;
    const char *columns = work->formula->columns;
    return sd_fail(SURD_E_NAME, "%s '%.64s'%s%s", what, name, *columns ? "; the columns are " : "",
                   columns);
}

/* A side without data would be fitted too, and y = a * x be solved by 0 = 0 * x. */
static surd_status check_names(const fitting *work) {
    const surd_formula *formula = work->formula;
    const char *stray = NULL;
    bool left_has_column = false, has_column = false, has_parameter = false;
    for (size_t i = 0; i < formula->names.count; i++) {
        const sd_formula_name *own = &formula->names.items[i];
        bool is_column = is_data(work, own->name);
        if (own->is_in_sigma && !is_column)
            return fail_without_column(work, "sigma needs a column", own->name);
        if (own->is_on_left && !is_column && !stray) stray = own->name;
        left_has_column |= own->is_on_left && is_column;
        has_column |= is_column;
        has_parameter |= !is_column;
    }
    if (stray && !left_has_column)
        return fail_without_column(work, "the left side needs data, but there is no column", stray);
    if (!has_column) return fail_without_column(work, "no column appears in", formula->equation);
    if (has_parameter) return SURD_OK;
    return sd_fail(SURD_E_NAME, "the formula has no parameter: all its names are columns");
}

static surd_status check_parameter(const fitting *work, const char *name, const char *what) {
    bool is_known = sd_formula_find(work->formula, name) != NULL;
    if (is_known && !is_data(work, name)) return SURD_OK;
    return sd_fail(SURD_E_NAME, "'%.64s' %s, but is %s", name, what,
                   is_known ? "a column" : "not a parameter of the formula");
}

/* 1, or else somewhere well inside the bounds. */
static double default_start(const fitting *work, const char *name) {
    for (size_t i = 0; i < work->bounds.count; i++) {
        const surd_bound *bound = &work->bounds.items[i];
        double lower = bound->lower, upper = bound->upper;
        if (!bound->name || strcmp(bound->name, name) != 0 || (lower < 1 && 1 < upper)) continue;
        if (isinf(upper)) return 2 * lower;
        return isinf(lower) ? upper - fmax(1, fabs(upper)) : lower / 2 + upper / 2;
    }
    return 1;
}

static surd_value *declare_parameter(const fitting *work, const char *name) {
    const surd_tensor *start = surd_store_get(work->store, name);
    if (start)
        return surd_param_sized(work->graph, name, SURD_F64, surd_tensor_rank(start),
                                surd_tensor_shape(start), "zeros", 1);
    surd_value *number = surd_float(work->graph, default_start(work, name));
    return surd_param_from(name, surd_astype(number, SURD_F64));
}

static surd_status declare_parameters(const fitting *work) {
    const char *name;
    for (size_t i = 0; (name = surd_store_name(work->store, i)) != NULL; i++)
        if (!is_data(work, name)) SD_TRY(check_parameter(work, name, "has a start"));
    for (size_t i = 0; (name = surd_formula_name(work->formula, i)) != NULL; i++)
        if (!surd_graph_find(work->graph, name) && !declare_parameter(work, name))
            return sd_failure();
    return surd_store_init(work->store, work->graph);
}

static surd_status fix_parameters(fitting *work) {
    for (const char *rest = work->formula->fix; rest && *(rest += strspn(rest, ", "));) {
        size_t length = strcspn(rest, ", ");
        surd_bound bound = {.name = sd_arena_string(&work->arena, rest, length)};
        if (!bound.name) return SURD_E_MEMORY;
        SD_TRY(check_parameter(work, bound.name, "is to be fixed"));
        const surd_tensor *start = surd_store_get(work->store, bound.name);
        if (surd_tensor_count(start) != 1)
            return sd_fail(SURD_E_SHAPE,
                           "only a scalar can be fixed; hold an element such as '%.64s[0]' between "
                           "equal bounds",
                           bound.name);
        SD_TRY(surd_tensor_read(start, &bound.lower, sizeof bound.lower));
        bound.upper = bound.lower;
        if (!SD_PUSH(&work->bounds, bound)) return SURD_E_MEMORY;
        rest += length;
    }
    return SURD_OK;
}

/* Zeros solve a * y = b * x whatever the data, so a search ends there, within underflow. If the
 * left side has no parameter, zeros are an answer like any other. */
static bool is_trivial(const fitting *work, const surd_solution *s) {
    static const double vanished = 1e-250;
    bool is_scaled = false, has_moved = false;
    for (size_t i = 0; i < work->formula->names.count; i++) {
        const sd_formula_name *own = &work->formula->names.items[i];
        is_scaled |= own->is_on_left && !is_data(work, own->name);
    }
    for (size_t j = 0; j < s->count; j++) {
        if (s->standings[j] == SURD_STANDING_FIXED) continue;
        if (fabs(s->values[j]) > vanished) return false;
        has_moved = true;
    }
    return is_scaled && has_moved && !(s->rss > 0);
}

static surd_status fit(fitting *work, surd_solution **solution) {
    surd_formula *formula = work->formula;
    surd_least_squares_options *options = &work->options;
    if (options->sigma && formula->sigma_text)
        return sd_fail(SURD_E_ARGUMENT, "formula_fit: the formula has a sigma of its own");
    if (options->bound_count && !options->bounds)
        return sd_fail(SURD_E_ARGUMENT, "formula_fit: the bounds are NULL");
    for (size_t i = 0; i < options->bound_count; i++)
        if (!SD_PUSH(&work->bounds, options->bounds[i])) return SURD_E_MEMORY;
    SD_TRY(check_names(work));
    SD_TRY(declare_parameters(work));
    SD_TRY(fix_parameters(work));
    SD_TRY(sd_formula_build(formula, work->graph));
    options->size = sizeof *options;
    options->bounds = work->bounds.items;
    options->bound_count = work->bounds.count;
    if (formula->sigma_text) options->sigma = formula->sigma;
    SD_TRY(surd_least_squares(surd_sub(formula->left, formula->right), work->store, options,
                              solution));
    if (!is_trivial(work, *solution)) return SURD_OK;
    (*solution)->stop = SURD_STOP_UNDETERMINED;
    (*solution)->message = "the data do not determine the equation's scale: every parameter went "
                           "to 0, where both sides vanish";
    return sd_fail(SURD_E_NO_SOLUTION, "%s", (*solution)->message);
}

surd_status surd_formula_fit(surd_formula *formula, surd_graph *graph, surd_store *store,
                             const surd_least_squares_options *options, surd_solution **solution) {
    if (solution) *solution = NULL;
    if (!formula || !store) return sd_fail_null("formula_fit", store ? "the formula" : "the store");
    SD_TRY(surd_internal_graph_status(graph));
    fitting work = {.formula = formula, .graph = graph, .store = store};
    SD_TRY(sd_read_options("formula_fit", options, &work.options, sizeof work.options));
    formula->lacks_column = false;
    surd_solution *found = NULL;
    size_t stored = surd_internal_store_count(store);
    surd_status status = fit(&work, &found);
    if (!found) surd_internal_store_truncate(store, stored);
    if (solution)
        *solution = found;
    else
        surd_solution_free(found);
    sd_free(work.bounds.items);
    sd_arena_free(&work.arena);
    return status;
}
