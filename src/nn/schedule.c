/* Learning-rate schedules. They are nodes of the graph, so a step needs nothing from the host. */
#include "base/dtype.h"
#include "base/options.h"
#include "nn/nn.h"

#include <math.h>
#include <string.h>

typedef enum { CONSTANT, WARMUP, LINEAR, COSINE, STEP, EXPONENTIAL, KINDS } kind;

static const char *const names[KINDS] = {"constant", "warmup", "linear",
                                         "cosine",   "step",   "exponential"};

/* `steps` is let through for every kind, since a caller may know it whatever the schedule is. */
static const char *find_problem(kind which, const surd_schedule *s) {
    bool has_end = which == LINEAR || which == COSINE;
    bool has_gamma = which == STEP || which == EXPONENTIAL;
    if (s->warmup < 0 || s->steps < 0 || s->period < 0) return "a count of steps is negative";
    if (!(s->final >= 0 && isfinite(s->final) && s->gamma >= 0 && isfinite(s->gamma)))
        return "final and gamma must be finite and not negative";
    if (which == WARMUP && !s->warmup) return "warmup must be set";
    if (has_end && s->steps <= s->warmup) return "steps must be set, and be more than warmup";
    if (which == STEP && !s->period) return "period must be set";
    if (!has_end && s->final != 0) return "final is only for linear and cosine";
    if (!has_gamma && (s->gamma != 0 || s->period))
        return "gamma and period are only for step and exponential";
    return NULL;
}

static surd_status read_schedule(const surd_schedule *given, surd_schedule *s, kind *which) {
    SD_TRY(sd_read_options("schedule", given, s, sizeof *s));
    *which = CONSTANT;
    while (s->name && *which < KINDS && strcmp(s->name, names[*which]) != 0) (*which)++;
    if (*which == KINDS)
        return sd_fail(SURD_E_NAME,
                       "there is no schedule '%.64s'; there are constant, warmup, linear, cosine, "
                       "step and exponential",
                       s->name);
    const char *problem = find_problem(*which, s);
    if (problem) return sd_fail(SURD_E_ARGUMENT, "the schedule '%s': %s", names[*which], problem);
    if (s->gamma == 0) s->gamma = 0.1;
    if (!s->period) s->period = 1;
    return SURD_OK;
}

surd_status sd_check_schedule(const surd_schedule *schedule) {
    surd_schedule read;
    kind which;
    return read_schedule(schedule, &read, &which);
}

static surd_value *with(surd_value *(*op)(surd_value *, surd_value *), surd_value *x,
                        double number) {
    return op(x, surd_float(surd_value_graph(x), number));
}

/* `t` counts the steps after the warm-up. */
static surd_value *decay(kind which, const surd_schedule *s, surd_value *t) {
    if (which == STEP || which == EXPONENTIAL) {
        surd_value *periods = with(which == STEP ? surd_floor_div : surd_div, t, (double)s->period);
        return surd_pow(surd_float(surd_value_graph(t), s->gamma), periods);
    }
    surd_value *done = with(surd_minimum, with(surd_div, t, (double)(s->steps - s->warmup)), 1);
    surd_value *left = with(surd_add, surd_neg(done), 1);
    if (which == COSINE)
        left = sd_nn_scale(with(surd_add, surd_cos(sd_nn_scale(done, 3.14159265358979323846)), 1),
                           0.5);
    return with(surd_add, sd_nn_scale(left, 1 - s->final), s->final);
}

surd_value *surd_schedule_factor(surd_value *step, const surd_schedule *schedule) {
    surd_graph *graph = surd_value_graph(step);
    if (!sd_nn_can_build(graph)) return NULL;
    surd_schedule s;
    kind which;
    if (read_schedule(schedule, &s, &which) != SURD_OK) return sd_nn_failed(graph);
    if (!sd_is_integer(surd_value_dtype(step)))
        return sd_nn_fail(graph, SURD_E_TYPE, "schedule: the step is %s, not an integer",
                          surd_dtype_name(surd_value_dtype(step)));
    surd_value *real = surd_astype(step, SURD_F64), *rise = NULL;
    if (s.warmup)
        rise = with(surd_minimum, with(surd_div, with(surd_add, real, 1), (double)s.warmup), 1);
    if (which == CONSTANT || which == WARMUP) return s.warmup ? rise : surd_ones_like(real);
    surd_value *t = with(surd_maximum, with(surd_sub, real, (double)s.warmup), 0);
    return s.warmup ? surd_mul(rise, decay(which, &s, t)) : decay(which, &s, t);
}

surd_value *surd_step(surd_graph *graph) {
    return surd_internal_state(SD_RESERVED "step", sd_nn_scalar(graph, SURD_I64, 0));
}
