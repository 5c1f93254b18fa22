/* Each float value below the suspects gets a probe, and the trouble is traced through the values
 * that hold it. So an infinity that is meant, and that leaves a later result finite, is not met. */
#include "nn/blame.h"

#include "base/dtype.h"
#include "base/string.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* The worst that a value holds. Masks are made of the mildest. */
typedef enum { FINITE, MINUS_INFINITY, PLUS_INFINITY, NOT_A_NUMBER } severity;

/* A probe's float64 scalars. Each extreme is a maximum, and then a minimum. */
enum { OWN = 0, BRANCHES = 2, FRESH = 6, READINGS };

struct sd_probe {
    /* BRANCHES: of the elements that `where` takes from either side. FRESH: whether an elementwise
     * operator makes an element that is not finite out of ones that are. NULL where unused. */
    surd_value *readings[READINGS];
};

static bool is_float(const surd_value *value) { return sd_is_float(surd_value_dtype(value)); }

static bool is_where(const sd_value_info *info) { return strcmp(info->op, "where") == 0; }

static void watch_extremes(surd_value *value, surd_value **readings) {
    readings[0] = sd_nn_cast(surd_max_all(value), SURD_F64);
    readings[1] = sd_nn_cast(surd_min_all(value), SURD_F64);
}

static surd_value *is_finite(surd_value *value) {
    surd_value *size = surd_abs(value);
    return surd_less(size, surd_float(surd_value_graph(value), INFINITY));
}

static void watch(surd_value *value, struct sd_probe *probe) {
    sd_value_info info = surd_internal_inspect(value);
    watch_extremes(value, &probe->readings[OWN]);
    if (is_where(&info)) {
        surd_value *const *in = info.operands, *zero = surd_float(surd_value_graph(value), 0);
        watch_extremes(surd_where(in[0], in[1], zero), &probe->readings[BRANCHES]);
        watch_extremes(surd_where(in[0], zero, in[2]), &probe->readings[BRANCHES + 2]);
    } else if (info.is_elementwise) {
        surd_value *fresh = surd_logical_not(is_finite(value));
        for (int i = 0; i < info.operand_count; i++)
            if (is_float(info.operands[i]))
                fresh = surd_logical_and(fresh, is_finite(info.operands[i]));
        probe->readings[FRESH] = surd_astype(surd_max_all(fresh), SURD_F64);
    }
}

typedef struct {
    severity severity;
    surd_value *origin;
    surd_value *turned; /* where an infinity from the origin became NaN, if it did */
} finding;

typedef struct {
    char text[32];
} output_name;

typedef struct {
    surd_graph *graph;
    sd_probes *probes;
    sd_ancestors ancestors;
    sd_arena arena;
    SD_ARRAY(sd_output) outputs;
    surd_run *run;
    finding *findings; /* by id */
} search;

static output_name name_of(size_t id, int reading) {
    output_name name;
    (void)snprintf(name.text, sizeof name.text, "%zu.%d", id, reading);
    return name;
}

static surd_status place_probes(search *s) {
    sd_probes *probes = s->probes;
    while (probes->count < s->ancestors.count)
        if (!SD_PUSH(probes, (struct sd_probe){{NULL}})) return SURD_E_MEMORY;
    for (size_t id = 0; id < s->ancestors.count; id++) {
        surd_value *value = s->ancestors.by_id[id], **readings = probes->items[id].readings;
        if (!value || !is_float(value)) continue;
        if (!readings[OWN]) watch(value, &probes->items[id]);
        for (int i = 0; i < READINGS; i++) {
            if (!readings[i]) continue;
            output_name name = name_of(id, i);
            const char *kept = sd_arena_string(&s->arena, name.text, strlen(name.text));
            if (!kept || !SD_PUSH(&s->outputs, (sd_output){kept, readings[i]}))
                return SURD_E_MEMORY;
        }
    }
    return surd_internal_graph_status(s->graph);
}

static surd_status compile_probes(search *s, const sd_inquiry *inquiry) {
    sd_selection selection = {.outputs = s->outputs.items, .output_count = s->outputs.count};
    surd_options options = *inquiry->options;
    options.no_jit = options.no_replay = 1; /* it runs once */
    surd_program *program = surd_internal_compile(s->graph, &options, &selection);
    s->run = surd_run_new(program);
    surd_program_free(program);
    return s->run ? SURD_OK : sd_failure();
}

static surd_status read_number(const search *s, size_t id, int reading, double *number) {
    return surd_tensor_read(surd_result(s->run, name_of(id, reading).text), number, sizeof *number);
}

static surd_status read_severity(const search *s, size_t id, int reading, severity *found) {
    double highest, lowest;
    SD_TRY(read_number(s, id, reading, &highest));
    SD_TRY(read_number(s, id, reading + 1, &lowest));
    *found = isnan(highest)        ? NOT_A_NUMBER
             : highest == INFINITY ? PLUS_INFINITY
             : lowest == -INFINITY ? MINUS_INFINITY
                                   : FINITE;
    return SURD_OK;
}

static bool is_written_out(const finding *f) {
    return surd_internal_inspect(f->origin).is_constant;
}

/* The likeliest source among the operands: the worst, and then one that no constant explains. */
static surd_status find_source(const search *s, const sd_value_info *info, severity own,
                               finding *source) {
    *source = (finding){FINITE, NULL, NULL};
    for (int i = 0; i < info->operand_count; i++) {
        finding operand = s->findings[surd_internal_inspect(info->operands[i]).id];
        if (operand.severity && is_where(info))
            SD_TRY(read_severity(s, info->id, BRANCHES + 2 * (i - 1), &operand.severity));
        /* No operator makes an infinity of NaN. */
        if (!operand.severity || (operand.severity == NOT_A_NUMBER && own != NOT_A_NUMBER))
            continue;
        if (operand.severity > source->severity ||
            (operand.severity == source->severity && is_written_out(source)))
            *source = operand;
    }
    return SURD_OK;
}

static surd_status trace(const search *s, surd_value *value) {
    sd_value_info info = surd_internal_inspect(value);
    finding *own = &s->findings[info.id], source;
    SD_TRY(read_severity(s, info.id, OWN, &own->severity));
    if (!own->severity) return SURD_OK;
    own->origin = value;
    SD_TRY(find_source(s, &info, own->severity, &source));
    if (!source.severity) return SURD_OK;
    double is_fresh = 0;
    if (s->probes->items[info.id].readings[FRESH])
        SD_TRY(read_number(s, info.id, FRESH, &is_fresh));
    if (is_fresh != 0 && (source.severity < own->severity || is_written_out(&source)))
        return SURD_OK;
    own->origin = source.origin;
    if (own->severity == NOT_A_NUMBER)
        own->turned = source.severity == NOT_A_NUMBER ? source.turned : value;
    return SURD_OK;
}

static const char *noun(severity s) {
    return s == NOT_A_NUMBER ? "NaN" : s == PLUS_INFINITY ? "inf" : "-inf";
}

/* As in "the gradient of sqrt, on line 5,". */
static void name_operator(sd_string *text, const surd_value *value) {
    sd_value_info info = surd_internal_inspect(value);
    sd_string_printf(text, "%s%s", info.is_gradient ? "the gradient of " : "", info.called);
    if (info.place)
        sd_string_printf(text, ", in %s,", info.place);
    else if (info.line)
        sd_string_printf(text, ", on line %d,", info.line);
    else if (info.label)
        sd_string_printf(text, ", in '%.200s',", info.label);
}

static void describe_origin(const search *s, const finding *f, sd_string *text) {
    static const char *const roles[] = {[SURD_ROLE_INPUT] = "input",
                                        [SURD_ROLE_STATE] = "state",
                                        [SURD_ROLE_PARAM] = "parameter",
                                        [SURD_ROLE_FROZEN] = "parameter"};
    sd_value_info origin = surd_internal_inspect(f->origin);
    const char *held = noun(s->findings[origin.id].severity);
    if (origin.name) {
        sd_string_printf(text, "the %s '%.200s' holds %s",
                         roles[surd_graph_role(s->graph, origin.name)], origin.name, held);
    } else if (origin.is_constant) {
        sd_string_printf(text, "a constant");
        if (origin.line) sd_string_printf(text, " on line %d", origin.line);
        sd_string_printf(text, " holds %s", held);
    } else {
        name_operator(text, f->origin);
        sd_string_printf(text, " gave %s", held);
    }
    if (!f->turned) return;
    sd_string_printf(text, ", which ");
    name_operator(text, f->turned);
    sd_string_printf(text, " turned into NaN");
}

static surd_status report(const search *s, const sd_inquiry *inquiry) {
    for (size_t i = 0; i < inquiry->count; i++) {
        const sd_suspect *suspect = &inquiry->suspects[i];
        const finding *f = &s->findings[surd_internal_inspect(suspect->value).id];
        if (!f->severity) continue;
        sd_string string = {0};
        sd_string_printf(&string, "%s", suspect->what);
        if (suspect->name) sd_string_printf(&string, " '%.200s'", suspect->name);
        sd_string_printf(&string, " is not finite: ");
        describe_origin(s, f, &string);
        char *text = sd_string_finish(&string);
        if (!text) return SURD_E_MEMORY;
        surd_internal_set_error(SURD_E_NOT_FINITE, "%s", text);
        sd_free(text);
        return SURD_E_NOT_FINITE;
    }
    return sd_fail(SURD_E_INTERNAL, "the same batch was finite the second time");
}

static surd_status set_up(search *s, const sd_inquiry *inquiry) {
    surd_value **roots = sd_arena_alloc(&s->arena, inquiry->count, sizeof(surd_value *));
    if (!roots) return SURD_E_MEMORY;
    for (size_t i = 0; i < inquiry->count; i++) roots[i] = inquiry->suspects[i].value;
    SD_TRY(sd_find_ancestors(inquiry->count, roots, &s->ancestors));
    s->findings = sd_arena_alloc(&s->arena, s->ancestors.count, sizeof(finding));
    if (!s->findings) return SURD_E_MEMORY;
    SD_TRY(place_probes(s));
    return compile_probes(s, inquiry);
}

static surd_status conduct(search *s, const sd_inquiry *inquiry) {
    surd_status status = set_up(s, inquiry);
    SD_TRY(inquiry->execute(inquiry->context, s->run));
    SD_TRY(status);
    for (size_t id = 0; id < s->ancestors.count; id++)
        if (s->ancestors.by_id[id] && is_float(s->ancestors.by_id[id]))
            SD_TRY(trace(s, s->ancestors.by_id[id]));
    return report(s, inquiry);
}

surd_status sd_blame(const sd_inquiry *inquiry, sd_probes *probes) {
    search s = {.graph = surd_value_graph(inquiry->suspects->value), .probes = probes};
    surd_status status = conduct(&s, inquiry);
    surd_run_free(s.run);
    sd_free(s.outputs.items);
    sd_free((void *)s.ancestors.by_id);
    sd_arena_free(&s.arena);
    return status;
}
