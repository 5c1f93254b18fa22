#include "cpu/jit/body.h"

#include "cpu/jit/steps.h"

#include <string.h>

enum { NONE = SD_IR_NONE };

typedef struct {
    sd_stepper stepper;
    const sd_jit_request *request;
    bool is_whole_group;
    sd_vectors *values; /* by instruction */
} builder;

static sd_ir_op stream_op(const builder *b, sd_ir_code code, const sd_instr *instr, int way,
                          int operand) {
    int lanes = sd_ir_lanes(b->stepper.ir);
    return (sd_ir_op){.code = code,
                      .in = {operand, NONE, NONE},
                      .immediate = instr->access,
                      .size = (int)surd_dtype_size(instr->dtype),
                      .first = way * lanes,
                      .count = way == b->stepper.ways - 1 ? b->stepper.last_lanes : lanes};
}

static sd_vectors to_mask(const sd_stepper *s, sd_vectors integers) {
    return sd_step2(s, SD_IR_GREATER_BITS, integers, sd_step_bits(s, 0));
}

static sd_vectors constant(const sd_stepper *s, const sd_instr *instr) {
    size_t size = surd_dtype_size(instr->dtype);
    uint64_t bits = 0;
    memcpy(&bits, &instr->constant, size);
    if (instr->dtype == SURD_BOOL) return to_mask(s, sd_step_bits(s, bits));
    return sd_step_bits(s, size == sizeof(uint16_t) ? bits * 0x10001 : bits);
}

static sd_vectors load(const builder *b, const sd_instr *instr) {
    const sd_stepper *s = &b->stepper;
    const sd_jit_stream *stream = &b->request->streams[instr->access];
    bool is_overwritten = stream->is_overwritten || instr->kind == SD_INSTR_SINK;
    sd_vectors loaded = sd_no_vectors;
    for (int i = 0; i < s->ways; i++) {
        sd_ir_op op = stream_op(b, is_overwritten ? SD_IR_FETCH : SD_IR_LOAD, instr, i, NONE);
        if (!stream->varies) op.code = SD_IR_SPLAT, op.first = 0, op.count = 1;
        loaded.v[i] = sd_ir_add(s->ir, op);
    }
    return instr->dtype == SURD_BOOL ? to_mask(s, sd_step1(s, SD_IR_WIDEN, loaded, 1)) : loaded;
}

static void store(const builder *b, const sd_instr *instr, sd_vectors value) {
    const sd_stepper *s = &b->stepper;
    if (instr->dtype == SURD_BOOL) {
        value = sd_step3(s, SD_IR_SELECT, value, sd_step_bits(s, 1), sd_step_bits(s, 0));
        value = sd_step1(s, SD_IR_NARROW, value, 1);
    }
    bool bypasses = b->request->streams[instr->access].bypasses_cache && b->is_whole_group;
    for (int i = 0; i < s->ways; i++)
        sd_ir_add(s->ir, stream_op(b, bypasses ? SD_IR_STREAM : SD_IR_STORE, instr, i, value.v[i]));
}

static int combine(const sd_stepper *s, const sd_instr *instr, int a, int b) {
    sd_stepper one = *s;
    one.ways = 1;
    return sd_step_combine(&one, instr->primitive, sd_same_vectors(a), sd_same_vectors(b)).v[0];
}

static int identity(const sd_stepper *s, const sd_instr *instr) {
    return sd_step_number(s, sd_identity_of(instr->primitive)).v[0];
}

/* In the order of cpu/kernels.h: a whole group as a tree, and what is left over in sequence. */
static void reduce(const builder *b, const sd_instr *instr, int accumulator, sd_vectors terms) {
    const sd_stepper *s = &b->stepper;
    int *t = terms.v, *last = &t[s->ways - 1];
    if (s->last_lanes < sd_ir_lanes(s->ir))
        *last = sd_ir_apply(s->ir, SD_IR_SELECT, sd_step_last_lanes(s), *last, identity(s, instr));
    int total = sd_ir_apply_with(s->ir, SD_IR_GET, NONE, accumulator);
    if (b->is_whole_group) {
        int first = combine(s, instr, t[0], t[1]), second = combine(s, instr, t[2], t[3]);
        total = combine(s, instr, total, combine(s, instr, first, second));
    } else {
        for (int i = 0; i < s->ways; i++) total = combine(s, instr, total, t[i]);
    }
    sd_ir_apply_with(s->ir, SD_IR_SET, total, accumulator);
}

static void map(const builder *b, const sd_instr *instr, sd_vectors *out) {
    sd_vectors in[SD_MAX_OPERANDS] = {0};
    for (int k = 0; k < instr->operand_count; k++) in[k] = b->values[instr->operands[k]];
    sd_step_map(&b->stepper, instr, b->request->instrs[instr->operands[0]].dtype, in, out);
}

static void take_instrs(const builder *b) {
    for (int i = 0, accumulators = SD_CALL_CELLS; i < b->request->instr_count; i++) {
        const sd_instr *instr = &b->request->instrs[i];
        sd_vectors *value = &b->values[i];
        const sd_vectors *operand = &b->values[instr->operands[0]];
        switch (instr->kind) {
        case SD_INSTR_CONSTANT: *value = constant(&b->stepper, instr); break;
        case SD_INSTR_LOAD: *value = load(b, instr); break;
        case SD_INSTR_MAP: map(b, instr, value); break;
        case SD_INSTR_SECOND: *value = operand[1]; break;
        case SD_INSTR_REDUCE: reduce(b, instr, accumulators++, *operand); break;
        case SD_INSTR_STORE: store(b, instr, *operand); break;
        case SD_INSTR_SINK:
            store(b, instr,
                  sd_step_combine(&b->stepper, instr->primitive, load(b, instr), *operand));
            break;
        }
    }
}

void sd_build_body(const sd_target *target, int columns, sd_ir *ir) {
    const sd_jit_request *request = target->request;
    int lanes = sd_ir_lanes(ir), vectors = (int)sd_ceil_div(columns, lanes);
    builder b = {
        .stepper = {target->machine, target->kernels, ir, vectors, columns - (vectors - 1) * lanes},
        .request = request,
        .is_whole_group = columns == SD_GROUP_VECTORS * lanes,
        .values = sd_calloc((size_t)request->instr_count, sizeof *b.values)};
    sd_ir_start_body(ir);
    ir->failed = ir->failed || !b.values;
    if (!ir->failed) take_instrs(&b);
    sd_free(b.values);
}

void sd_build_restart(const sd_target *target, bool ends_leaf, sd_ir *ir) {
    const sd_jit_request *request = target->request;
    builder b = {.stepper = {target->machine, target->kernels, ir, 1, sd_ir_lanes(ir)},
                 .request = request};
    sd_ir_start_body(ir);
    for (int i = 0, accumulator = SD_CALL_CELLS; i < request->instr_count; i++) {
        const sd_instr *instr = &request->instrs[i];
        if (instr->kind != SD_INSTR_REDUCE) continue;
        if (ends_leaf)
            store(&b, instr, sd_same_vectors(sd_ir_apply_with(ir, SD_IR_GET, NONE, accumulator)));
        sd_ir_apply_with(ir, SD_IR_SET, identity(&b.stepper, instr), accumulator++);
    }
}
