/* Initial values, and the keys that they and a graph's other random numbers are drawn with. Any two
 * different keys give independent numbers, so it is enough to keep them from colliding. */
#include "base/dtype.h"
#include "base/shape.h"
#include "nn/nn.h"
#include "nn/splitmix.h"

#include <math.h>
#include <string.h>
#include <surd/random.h>

#define RANDOM_STATE SD_RESERVED "random"

static surd_value *u64(surd_graph *graph, uint64_t number) {
    return surd_constant(graph, SURD_U64, 0, NULL, &number);
}

/* Not sd_hash, which may change: a seed must keep giving the same weights. The name multiplies
 * the seed, so that the random state of one seed does not run into that of the next. */
static surd_value *key_for(surd_graph *graph, const char *name) {
    uint64_t hash = 0;
    for (; name && *name; name++) hash = sd_splitmix(hash + (unsigned char)*name);
    surd_value *seed = surd_internal_seed(graph);
    surd_value *spread = surd_mul(seed, u64(graph, sd_splitmix_finalise(hash) | 1));
    return surd_add(spread, u64(graph, hash));
}

surd_value *surd_random_key(surd_graph *graph) {
    sd_graph_notes *notes = sd_nn_can_build(graph) ? sd_notes_of(graph) : NULL;
    if (!notes) return NULL;
    if (notes->keys_drawn++ == 0) {
        surd_value *fresh = surd_internal_state(RANDOM_STATE, key_for(graph, RANDOM_STATE));
        surd_internal_update_if_read(fresh, surd_add(fresh, u64(graph, SD_SPLITMIX_STRIDE)));
    }
    return surd_add(surd_graph_find(graph, RANDOM_STATE),
                    u64(graph, sd_splitmix_finalise(notes->keys_drawn)));
}

typedef struct {
    const char *name;
    enum { ZEROS, ONES, NORMAL, UNIFORM } distribution;
    enum { NO_FAN, FAN_IN, BOTH_FANS } fan;
} initialiser;

static const initialiser initialisers[] = {
    {"zeros", ZEROS, NO_FAN},       {"ones", ONES, NO_FAN},
    {"normal", NORMAL, NO_FAN},     {"uniform", UNIFORM, NO_FAN},
    {"he", NORMAL, FAN_IN},         {"he_uniform", UNIFORM, FAN_IN},
    {"xavier", UNIFORM, BOTH_FANS}, {"xavier_normal", NORMAL, BOTH_FANS},
};

static const initialiser *find_initialiser(const char *name) {
    for (size_t i = 0; i < SD_COUNT(initialisers); i++)
        if (strcmp(name, initialisers[i].name) == 0) return &initialisers[i];
    return NULL;
}

/* The standard deviation of a normal, or the bound of a uniform. */
static double spread_of(const initialiser *init, int rank, const int64_t *shape) {
    if (init->fan == NO_FAN) return 1;
    double first = rank ? (double)shape[0] : 1, second = rank > 1 ? (double)shape[1] : first;
    double kernel = 1;
    for (int axis = 2; axis < rank; axis++) kernel *= (double)shape[axis];
    double fan = init->fan == BOTH_FANS ? first + second : rank > 2 ? second : first;
    return sqrt((init->distribution == UNIFORM ? 6 : 2) / fmax(fan * kernel, 1));
}

static surd_value *draw(const initialiser *init, surd_value *key, surd_dtype dtype, int rank,
                        const int64_t *shape) {
    if (init->distribution == NORMAL) return surd_normal_sized(key, dtype, rank, shape);
    surd_value *doubled = sd_nn_scale(surd_uniform_sized(key, dtype, rank, shape), 2);
    return surd_sub(doubled, surd_float(surd_value_graph(key), 1));
}

surd_value *sd_initial_value(surd_graph *graph, const char *name, surd_dtype dtype, int rank,
                             const int64_t *shape, const char *init, double scale) {
    if (!sd_nn_can_build(graph)) return NULL;
    const initialiser *found = find_initialiser(init ? init : rank < 2 ? "zeros" : "xavier");
    if (!found)
        return sd_nn_fail(graph, SURD_E_ARGUMENT,
                          "there is no initialiser '%.64s'; there are zeros, ones, normal, "
                          "uniform, he, he_uniform, xavier and xavier_normal",
                          init);
    if (!isfinite(scale))
        return sd_nn_fail(graph, SURD_E_ARGUMENT, "the scale of '%s' is not finite", name);
    if (found->distribution == ZEROS || found->distribution == ONES)
        return surd_broadcast_to_sized(
            sd_nn_scalar(graph, dtype, found->distribution == ONES ? scale : 0), rank, shape);
    if (!sd_is_float(dtype))
        return sd_nn_fail(graph, SURD_E_TYPE, "'%s' is %s, but '%s' makes floats", name,
                          surd_dtype_name(dtype), found->name);
    surd_dtype wide = sd_is_half(dtype) ? SURD_F32 : dtype;
    surd_value *unit = draw(found, key_for(graph, name), wide, rank, shape);
    return sd_nn_cast(unit ? sd_nn_scale(unit, scale * spread_of(found, rank, shape)) : NULL,
                      dtype);
}

surd_value *surd_param_sized(surd_graph *graph, const char *name, surd_dtype dtype, int rank,
                             const int64_t *shape, const char *init, double scale) {
    if (!sd_nn_can_build(graph)) return NULL;
    if (!name) return sd_nn_fail(graph, SURD_E_NAME, "param: the name is NULL");
    if (!sd_is_dtype(dtype))
        return sd_nn_fail(graph, SURD_E_TYPE, "param: %d is not a dtype", (int)dtype);
    sd_shape checked;
    if (sd_shape_from("param", rank, shape, &checked) != SURD_OK) return sd_nn_failed(graph);
    return surd_param_from(name, sd_initial_value(graph, name, dtype, rank, shape, init, scale));
}

surd_value *surd_param_scaled(surd_graph *graph, const char *name, surd_dtype dtype,
                              const char *shape, const char *init, double scale) {
    if (!sd_nn_can_build(graph)) return NULL;
    surd_value *shaped = surd_broadcast_to(surd_float(graph, 0), shape);
    if (!shaped) {
        surd_internal_set_error(sd_failure(), "param: '%s' needs a fixed shape: %s",
                                name ? name : "", surd_last_error());
        surd_internal_keep_error(graph);
        return NULL;
    }
    int64_t dims[SURD_MAX_RANK];
    int rank = sd_nn_dims(shaped, dims);
    for (int axis = 0; axis < rank; axis++)
        if (dims[axis] < 0) return surd_param_from(name, shaped); /* which refuses it */
    return surd_param_sized(graph, name, dtype, rank, dims, init, scale);
}

surd_value *surd_param(surd_graph *graph, const char *name, surd_dtype dtype, const char *shape,
                       const char *init) {
    return surd_param_scaled(graph, name, dtype, shape, init, 1);
}
