/* Random numbers, as pure functions of a key.
 *
 * A key is an integer scalar, which counts as a uint64. The same key gives the same numbers on
 * every device, and element i, in row-major order, depends on nothing but the key and i. So give
 * each draw a key of its own. Any two different keys will do, even 0 and 1.
 *
 * A shape is text, or numbers (_sized), or that of another value, whose dtype is used too (_like).
 */
#ifndef SURD_RANDOM_H
#define SURD_RANDOM_H

#include <surd/graph.h>

/* A new key for each integer scalar `n`. */
SURD_API surd_value *surd_fold_in(surd_value *key, surd_value *n);

/* Floats in [0, 1). */
SURD_API surd_value *surd_uniform(surd_value *key, surd_dtype dtype, const char *shape);
SURD_API surd_value *surd_uniform_sized(surd_value *key, surd_dtype dtype, int rank,
                                        const int64_t *shape);
SURD_API surd_value *surd_uniform_like(surd_value *key, surd_value *like);

/* Floats of mean 0 and variance 1. */
SURD_API surd_value *surd_normal(surd_value *key, surd_dtype dtype, const char *shape);
SURD_API surd_value *surd_normal_sized(surd_value *key, surd_dtype dtype, int rank,
                                       const int64_t *shape);
SURD_API surd_value *surd_normal_like(surd_value *key, surd_value *like);

/* Bools that are true with probability `p`, which broadcasts to the shape. */
SURD_API surd_value *surd_bernoulli(surd_value *key, surd_value *p, const char *shape);
SURD_API surd_value *surd_bernoulli_sized(surd_value *key, surd_value *p, int rank,
                                          const int64_t *shape);
SURD_API surd_value *surd_bernoulli_like(surd_value *key, surd_value *p, surd_value *like);

/* int64 in [low, high), where the bounds are integers that broadcast to the shape. */
SURD_API surd_value *surd_randint(surd_value *key, surd_value *low, surd_value *high,
                                  const char *shape);
SURD_API surd_value *surd_randint_sized(surd_value *key, surd_value *low, surd_value *high,
                                        int rank, const int64_t *shape);

/* int64 indices along `axis`, which goes, drawn with the probabilities softmax(logits). */
SURD_API surd_value *surd_categorical(surd_value *key, surd_value *logits, int axis);

#endif
