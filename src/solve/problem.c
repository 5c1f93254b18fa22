#include "solve/problem.h"

#include "base/options.h"

#include <stdio.h>
#include <surd/parallel.h>

double *sd_problem_numbers(sd_problem *problem, size_t count) {
    return sd_arena_alloc(&problem->arena, count, sizeof(double));
}

surd_status sd_problem_read(const sd_problem *problem, const surd_tensor *tensor, double *numbers) {
    size_t count = (size_t)surd_tensor_count(tensor);
    if (surd_tensor_dtype(tensor) == SURD_F64)
        return surd_tensor_read(tensor, numbers, count * sizeof(double));
    SD_TRY(surd_tensor_read(tensor, problem->narrow, count * sizeof(float)));
    for (size_t i = 0; i < count; i++) numbers[i] = problem->narrow[i];
    return SURD_OK;
}

static surd_status add_unknown(sd_problem *problem, const char *name) {
    const surd_tensor *held = surd_store_get(problem->store, name);
    surd_dtype dtype = surd_tensor_dtype(held);
    if (dtype != SURD_F32 && dtype != SURD_F64)
        return sd_fail(SURD_E_TYPE, "%s: the parameter '%.200s' is %s, which is too coarse",
                       problem->call, name, surd_dtype_name(dtype));
    sd_unknown unknown = {.name = name,
                          .value = surd_graph_find(problem->graph, name),
                          .offset = problem->size,
                          .count = (size_t)surd_tensor_count(held)};
    if (!SD_PUSH(&problem->unknowns, unknown)) return SURD_E_MEMORY;
    problem->size += unknown.count;
    surd_tensor **own = &problem->unknowns.items[problem->unknowns.count - 1].tensor;
    *own = surd_tensor_new(problem->options.device, dtype, surd_tensor_rank(held),
                           surd_tensor_shape(held));
    return *own ? SURD_OK : sd_failure();
}

static surd_status find_unknowns(sd_problem *problem, surd_value *target) {
    SD_TRY(sd_find_ancestors(1, &target, &problem->ancestors));
    const char *name;
    for (size_t i = 0; (name = surd_graph_input(problem->graph, i)) != NULL; i++)
        if (surd_graph_role(problem->graph, name) == SURD_ROLE_PARAM &&
            sd_is_ancestor(&problem->ancestors, surd_graph_find(problem->graph, name)))
            SD_TRY(add_unknown(problem, name));
    if (problem->size) return SURD_OK;
    return sd_fail(SURD_E_ARGUMENT, "%s: there is no parameter to change", problem->call);
}

surd_status sd_problem_open(sd_problem *problem, const char *call, surd_value *target,
                            surd_store *store, const surd_options *options) {
    if (!target || !store) return sd_fail_null(call, store ? "the value" : "the store");
    *problem = (sd_problem){.call = call, .graph = surd_value_graph(target), .store = store};
    SD_TRY(sd_read_options(call, options, &problem->options, sizeof problem->options));
    problem->options.size = sizeof problem->options;
    problem->options.device = surd_store_device(store);
    if (!problem->options.threads)
        problem->options.threads = surd_group_threads(problem->options.group);
    SD_TRY(surd_store_init(store, problem->graph));
    SD_TRY(find_unknowns(problem, target));
    problem->start = sd_problem_numbers(problem, problem->size);
    problem->narrow = sd_arena_alloc(&problem->arena, problem->size, sizeof(float));
    if (!problem->start || !problem->narrow) return SURD_E_MEMORY;
    for (size_t i = 0; i < problem->unknowns.count; i++) {
        const sd_unknown *u = &problem->unknowns.items[i];
        SD_TRY(
            sd_problem_read(problem, surd_store_get(store, u->name), problem->start + u->offset));
    }
    return sd_problem_move(problem, problem->start);
}

void sd_problem_free(sd_problem *problem) {
    for (size_t i = 0; i < problem->unknowns.count; i++)
        surd_tensor_free(problem->unknowns.items[i].tensor);
    sd_free(problem->unknowns.items);
    sd_free((void *)problem->ancestors.by_id);
    sd_arena_free(&problem->arena);
}

surd_status sd_problem_move(sd_problem *problem, double *x) {
    for (size_t i = 0; i < problem->unknowns.count; i++) {
        const sd_unknown *u = &problem->unknowns.items[i];
        double *own = x + u->offset;
        if (surd_tensor_dtype(u->tensor) == SURD_F64) {
            SD_TRY(surd_tensor_write(u->tensor, own, u->count * sizeof(double)));
            continue;
        }
        for (size_t j = 0; j < u->count; j++) own[j] = problem->narrow[j] = (float)own[j];
        SD_TRY(surd_tensor_write(u->tensor, problem->narrow, u->count * sizeof(float)));
    }
    return SURD_OK;
}

typedef struct {
    char text[24];
} output_name;

static output_name name_of(size_t index) {
    output_name name;
    (void)snprintf(name.text, sizeof name.text, "%zu", index);
    return name;
}

surd_tensor *sd_problem_result(surd_run *run, size_t index) {
    return surd_result(run, name_of(index).text);
}

/* An input that this program does not read may still give a symbol its value. */
static surd_status bind(const sd_problem *problem, const surd_program *program, surd_run *run) {
    const char *name;
    for (size_t i = 0; (name = surd_graph_input(problem->graph, i)) != NULL; i++) {
        surd_tensor *held = surd_store_get(problem->store, name);
        if (held && sd_is_ancestor(&problem->ancestors, surd_graph_find(problem->graph, name)))
            SD_TRY(surd_bind(run, name, held));
        else if (!held && surd_program_needs(program, name))
            return sd_fail(SURD_E_NAME,
                           "%s: the store lacks the input '%.200s'; see surd_store_set",
                           problem->call, name);
    }
    SD_TRY(surd_store_bind(problem->store, run));
    for (size_t i = 0; i < problem->unknowns.count; i++)
        SD_TRY(surd_bind(run, problem->unknowns.items[i].name, problem->unknowns.items[i].tensor));
    return surd_prepare(run);
}

surd_run *sd_problem_compile(sd_problem *problem, size_t count, surd_value *const *values) {
    if (surd_internal_graph_status(problem->graph) != SURD_OK) return NULL;
    sd_output *outputs = sd_arena_alloc(&problem->arena, count, sizeof *outputs);
    output_name *names = sd_arena_alloc(&problem->arena, count, sizeof *names);
    if (!outputs || !names) return NULL;
    for (size_t i = 0; i < count; i++) {
        names[i] = name_of(i);
        outputs[i] = (sd_output){names[i].text, values[i]};
    }
    sd_selection selection = {.outputs = outputs, .output_count = count};
    surd_program *program = surd_internal_compile(problem->graph, &problem->options, &selection);
    surd_run *run = program ? surd_run_new(program) : NULL;
    if (run && bind(problem, program, run) != SURD_OK) {
        surd_run_free(run);
        run = NULL;
    }
    surd_program_free(program);
    return run;
}

static surd_status read_result(surd_run *run, double **numbers, int64_t *count) {
    SD_TRY(surd_execute(run, NULL));
    const surd_tensor *result = sd_problem_result(run, 0);
    *count = surd_tensor_count(result);
    *numbers = sd_calloc((size_t)*count, sizeof(double));
    if (!*numbers) return SURD_E_MEMORY;
    return surd_tensor_read(result, *numbers, (size_t)*count * sizeof(double));
}

surd_status sd_problem_evaluate(sd_problem *problem, surd_value *value, double **numbers,
                                int64_t *count) {
    *numbers = NULL;
    value = sd_nn_cast(value, SURD_F64);
    surd_run *run = sd_problem_compile(problem, 1, &value);
    surd_status status = run ? read_result(run, numbers, count) : sd_failure();
    surd_run_free(run);
    return status;
}
