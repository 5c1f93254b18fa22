/* A body: straight-line code on single vectors, in SSA form. A value is the index of its op.
 *
 * The ops between a WHEN and its END are rarely needed, and are skipped if the mask is false in
 * every lane. Only patches outlive such a block: they are selections that keep their third operand
 * when it is skipped. */
#ifndef SD_CPU_JIT_IR_H
#define SD_CPU_JIT_IR_H

#include "base/memory.h"

typedef enum {
    /* These read memory, at `immediate` in the pool, or else in that stream. */
    SD_IR_CONSTANT,
    SD_IR_LOAD,  /* `count` elements of `size`, packed; the rest is zero */
    SD_IR_SPLAT, /* one element of `size`, repeated */

    SD_IR_ADD,
    SD_IR_SUB,
    SD_IR_MUL,
    SD_IR_DIV,
    SD_IR_SQRT,
    SD_IR_FLOOR,
    SD_IR_FMA,
    SD_IR_FMS,
    SD_IR_FNMA,
    SD_IR_LESSER,  /* a < b ? a : b */
    SD_IR_GREATER, /* a > b ? a : b */
    SD_IR_AND,
    SD_IR_OR,
    SD_IR_XOR,
    SD_IR_ADD_BITS,
    SD_IR_SUB_BITS,
    SD_IR_SHIFT_LEFT,
    SD_IR_SHIFT_RIGHT,
    SD_IR_SELECT,      /* (mask, if true, if false) */
    SD_IR_WIDEN,       /* packed integers of `immediate` bytes become lanes */
    SD_IR_NARROW,      /* the reverse, for values that fit */
    SD_IR_FROM_HALVES, /* packed float16 become lanes */
    SD_IR_TO_HALVES,

    /* Only where the machine `splits_floats`. */
    SD_IR_FRACTION,
    SD_IR_BINADE, /* floor(log2|a|) */

    /* For a target's own table lookups. */
    SD_IR_PERMUTE,      /* (key, entries) */
    SD_IR_PERMUTE_TWO,  /* (key, first entries, later entries) */
    SD_IR_MUL_WORDS,    /* the low 32 bits of each, as integers */
    SD_IR_GATHER_PAIRS, /* two elements, `immediate` bytes past the addresses in two lanes */
    SD_IR_ZIP_FIRSTS,
    SD_IR_ZIP_SECONDS,

    /* These give masks. */
    SD_IR_LT,
    SD_IR_LE,
    SD_IR_EQ,
    SD_IR_NE,
    SD_IR_NOT_LE,
    SD_IR_UNORDERED,
    SD_IR_GREATER_BITS,
    SD_IR_NOT_NORMAL, /* only where the machine `splits_floats` */
    SD_IR_BOTH,
    SD_IR_EITHER,

    /* These are never merged or moved. */
    SD_IR_FETCH, /* a load of what a later store overwrites */
    SD_IR_GET,   /* cell number `immediate`; cells last from one body to the next */
    SD_IR_SET,
    /* Calls the sd_map_fn at `immediate` on `count` elements, with `first` as its own immediate.
     * Each operand has a group of the first cells, and the result overwrites the first operand. */
    SD_IR_CALL,
    SD_IR_STORE,
    SD_IR_STREAM, /* a store that bypasses the cache */
    SD_IR_WHEN,   /* its `immediate` is its END */
    SD_IR_END,

    SD_IR_CODE_COUNT
} sd_ir_code;

enum { SD_IR_NONE = -1, SD_IR_OPERANDS = 3, SD_IR_BUCKETS = 1024 };

typedef struct {
    sd_ir_code code;
    int in[SD_IR_OPERANDS];
    int64_t immediate;
    /* Of an op on a stream: its elements' size, the first counted from the current column, and how
     * many there are. `first` is also the lane that SD_IR_GATHER_PAIRS starts at. */
    int size, first, count;
    /* The rest is not part of what an op computes. */
    int block; /* the WHEN that it is under */
    int same_bucket;
    bool is_patch;
} sd_ir_op;

/* Starts as {0}, with the sizes filled in. */
typedef struct {
    int real_size, vector_bytes;
    SD_ARRAY(sd_ir_op) ops;
    SD_ARRAY(unsigned char) pool; /* of whole vectors, for all the bodies of a kernel */
    int block;
    int buckets[SD_IR_BUCKETS];
    bool failed;
} sd_ir;

static inline int sd_ir_lanes(const sd_ir *ir) { return ir->vector_bytes / ir->real_size; }
/* It can be done again at any time, so it never needs to be spilled. */
static inline bool sd_ir_is_source(sd_ir_code code) { return code <= SD_IR_SPLAT; }
static inline bool sd_ir_gives_mask(sd_ir_code code) {
    return code >= SD_IR_LT && code <= SD_IR_EITHER;
}
static inline bool sd_ir_gives_value(sd_ir_code code) { return code < SD_IR_SET; }

void sd_ir_start_body(sd_ir *ir);
void sd_ir_free(sd_ir *ir);

/* Appends an op, or finds an equal one. After a failure these give 0, and `failed` is set. */
int sd_ir_add(sd_ir *ir, sd_ir_op op);
int sd_ir_apply(sd_ir *ir, sd_ir_code code, int a, int b, int c);
int sd_ir_apply_with(sd_ir *ir, sd_ir_code code, int a, int64_t immediate);
/* A constant with the given bits in each lane. */
int sd_ir_constant(sd_ir *ir, const uint64_t *lanes);
int sd_ir_splat_bits(sd_ir *ir, uint64_t bits);

void sd_ir_when(sd_ir *ir, int mask);
int sd_ir_patch(sd_ir *ir, int old, int mask, int with);
void sd_ir_end(sd_ir *ir);

#endif
