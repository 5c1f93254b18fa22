/* Random loops, large enough for every way of sharing out the work, against a walk over their
 * points. They hold integers that wrap, so every order of summation gives the same answer, and an
 * element that is missed or counted twice gives another.
 *
 * SURD_TEST_SEED and SURD_TEST_PLANS choose other and more loops. */
#include "plan/backend.h"
#include "property/random.h"
#include "support/test.h"

#include <stdlib.h>
#include <string.h>

enum { LOOPS_IN_PLAN = 8, MOST_INSTRS = 40, MOST_POINTS = 90000 };

typedef struct {
    dice dice;
    sd_plan plan;
    sd_step step; /* the one in the making */
    surd_dtype dtype;
    int *values, value_count;
} maker;

static sd_axes all_axes(const maker *m) { return sd_first_axes(m->step.loop.domain.rank); }

static sd_axes some_axes(maker *m, int percent_all) {
    return chance(&m->dice, percent_all) ? all_axes(m)
                                         : (sd_axes)random_bits(&m->dice) & all_axes(m);
}

static void choose_domain(maker *m) {
    static const int ranks[] = {0, 1, 1, 2, 2, 2, 2, 2, 2, 3, 3, 3, 4, 5, 8};
    static const int extents[] = {2,  3,   4,   7,   8,    16,   33,    48,
                                  64, 100, 256, 768, 1027, 4096, 20000, 44001};
    int rank = ONE_OF(&m->dice, ranks), order[SURD_MAX_RANK];
    permutation(&m->dice, rank, order);
    sd_shape *domain = &m->step.loop.domain;
    int64_t room = MOST_POINTS;
    domain->rank = rank;
    for (int i = 0; i < rank; i++) {
        int64_t most = room >> (rank - 1 - i), extent = 2;
        for (int tries = i == rank - 1 ? 8 : 2; tries > 0; tries--) {
            int drawn = ONE_OF(&m->dice, extents);
            if (drawn <= most && (drawn > extent || i < rank - 1)) extent = drawn;
        }
        domain->dims[order[i]] = extent;
        room /= extent;
    }
}

/* A buffer of its own, mostly dense, but also transposed, padded, reversed or shifted. */
static int add_access(maker *m, sd_axes axes, bool writes) {
    const sd_shape *domain = &m->step.loop.domain;
    int order[SURD_MAX_RANK], rank = (int)domain->rank;
    permutation(&m->dice, rank, order);
    bool is_transposed = chance(&m->dice, 20), is_odd = chance(&m->dice, 20);
    sd_access access = {.buffer = (int)m->plan.buffers.count, .writes = writes};
    int64_t span = is_odd ? between(&m->dice, 1, 2) : 1;
    for (int i = rank - 1; i >= 0; i--) {
        int axis = is_transposed ? order[i] : i;
        if (!sd_has_axis(axes, axis)) continue;
        bool is_reversed = is_odd && chance(&m->dice, 40);
        access.strides[axis] = is_reversed ? -span : span;
        access.offset += is_reversed ? span * (domain->dims[axis] - 1) : 0;
        span = span * domain->dims[axis] + (is_odd ? below(&m->dice, 5) : 0);
    }
    sd_buffer buffer = {
        .kind = SD_BUFFER_BOUND, .dtype = m->dtype, .shape = {1, {span}}, .name = "b"};
    assert_true(SD_PUSH(&m->plan.buffers, buffer));
    m->step.accesses[m->step.access_count] = access;
    return m->step.access_count++;
}

static void add(maker *m, sd_instr instr) {
    sd_loop *loop = &m->step.loop;
    instr.dtype = m->dtype;
    if (instr.kind != SD_INSTR_STORE && instr.kind != SD_INSTR_SINK)
        m->values[m->value_count++] = loop->count;
    loop->instrs[loop->count++] = instr;
}

static int recent_value(maker *m) {
    return m->values[m->value_count - 1 - below(&m->dice, between(&m->dice, 1, m->value_count))];
}

static sd_primitive some_fold(maker *m) {
    static const sd_primitive folds[] = {SD_ADD, SD_ADD, SD_ADD, SD_MAXIMUM, SD_MINIMUM};
    return ONE_OF(&m->dice, folds);
}

static void add_load(maker *m, sd_axes axes) {
    add(m, (sd_instr){.kind = SD_INSTR_LOAD, .axes = axes, .access = add_access(m, axes, false)});
}

static void add_map(maker *m) {
    static const sd_primitive maps[] = {SD_ADD, SD_SUB, SD_SUB, SD_MUL, SD_FLOOR_DIV};
    sd_instr map = {.kind = SD_INSTR_MAP, .operand_count = 2};
    map.primitive = ONE_OF(&m->dice, maps);
    map.operands[0] = m->values[m->value_count - 1];
    map.operands[1] = recent_value(m);
    for (int i = 0; i < 2; i++) map.axes |= m->step.loop.instrs[map.operands[i]].axes;
    add(m, map);
}

static void add_output(maker *m, int percent_sinks) {
    sd_instr output = {.kind = SD_INSTR_STORE, .operand_count = 1, .operands = {recent_value(m)}};
    output.axes = m->step.loop.instrs[output.operands[0]].axes | some_axes(m, 40);
    sd_axes rows = m->step.loop.row_axes;
    sd_axes overs[] = {all_axes(m), rows, ~rows, 0, 0};
    sd_axes over = ONE_OF(&m->dice, overs);
    over = output.axes & (rows && over ? over : some_axes(m, 20));
    if (over && chance(&m->dice, percent_sinks)) {
        output.kind = SD_INSTR_SINK;
        output.primitive = some_fold(m);
        output.axes &= ~over;
        output.over = over;
    }
    output.access = add_access(m, output.axes, true);
    add(m, output);
}

static void make_loop(maker *m) {
    static const surd_dtype dtypes[] = {SURD_I8, SURD_I16, SURD_I32, SURD_I32, SURD_I32, SURD_I64};
    int values[MOST_INSTRS];
    m->values = values;
    m->value_count = 0;
    m->dtype = ONE_OF(&m->dice, dtypes);
    m->step = (sd_step){.kind = SD_STEP_LOOP};
    m->step.loop.instrs = sd_arena_alloc(&m->plan.arena, MOST_INSTRS, sizeof(sd_instr));
    m->step.accesses = sd_arena_alloc(&m->plan.arena, MOST_INSTRS, sizeof(sd_access));
    choose_domain(m);
    sd_axes rows = m->step.loop.row_axes = chance(&m->dice, 50) ? some_axes(m, 0) : 0;
    int percent_sinks = chance(&m->dice, 70) ? 70 : 0;
    add_load(m, all_axes(m));
    for (int turns = between(&m->dice, 1, 10); turns > 0; turns--) {
        int kind = below(&m->dice, 4);
        if (kind == 0) add_load(m, some_axes(m, 30));
        if (kind == 1) add_output(m, percent_sinks);
        if (kind == 2 && rows) {
            sd_instr reduce = {.kind = SD_INSTR_REDUCE,
                               .axes = all_axes(m) & ~rows,
                               .over = rows,
                               .operand_count = 1};
            reduce.primitive = some_fold(m);
            reduce.operands[0] = recent_value(m);
            add(m, reduce);
        }
        add_map(m);
    }
    add_output(m, percent_sinks);
    if (chance(&m->dice, 30)) { /* over the first load */
        m->step.accesses[m->step.access_count] = m->step.accesses[0];
        m->step.accesses[m->step.access_count].writes = true;
        add(m, (sd_instr){.kind = SD_INSTR_STORE,
                          .axes = all_axes(m),
                          .operand_count = 1,
                          .operands = {values[m->value_count - 1]},
                          .access = m->step.access_count++});
    }
    m->values = NULL;
    assert_true(SD_PUSH(&m->plan.steps, m->step));
}

static int64_t wrapped(surd_dtype dtype, uint64_t bits) {
    int64_t narrow, wide;
    sd_convert(dtype, &narrow, SURD_U64, &bits);
    sd_convert(SURD_I64, &wide, dtype, &narrow);
    return wide;
}

static int64_t apply(const sd_instr *instr, int64_t a, int64_t b) {
    switch (instr->primitive) {
    case SD_ADD: return wrapped(instr->dtype, (uint64_t)a + (uint64_t)b);
    case SD_SUB: return wrapped(instr->dtype, (uint64_t)a - (uint64_t)b);
    case SD_MUL: return wrapped(instr->dtype, (uint64_t)a * (uint64_t)b);
    case SD_MAXIMUM: return sd_max(a, b);
    case SD_MINIMUM: return sd_min(a, b);
    default:
        if (b == 0 || b == -1) return wrapped(instr->dtype, (uint64_t)a * (uint64_t)b);
        return a / b - (a % b != 0 && (a < 0) != (b < 0));
    }
}

/* The point with the same coordinates on `axes`, and 0 on the others. With strides, its offset. */
static int64_t project(const sd_shape *domain, int64_t point, sd_axes axes,
                       const int64_t *strides) {
    int64_t sum = 0, dense = 1;
    for (int64_t axis = domain->rank - 1; axis >= 0; axis--) {
        int64_t coordinate = point / dense % domain->dims[axis];
        if (sd_has_axis(axes, axis)) sum += coordinate * (strides ? strides[axis] : dense);
        dense *= domain->dims[axis];
    }
    return sum;
}

/* Fills in one instruction's value at every point. `all` has those of the earlier ones. */
static void walk_instr(const sd_step *step, const sd_instr *instr, const int64_t *all, int64_t *out,
                       char **buffers) {
    const sd_shape *domain = &step->loop.domain;
    int64_t count = sd_shape_count(domain), size = (int64_t)surd_dtype_size(instr->dtype);
    const int64_t *a = all + instr->operands[0] * count, *b = all + instr->operands[1] * count;
    for (int64_t p = 0; instr->over && p < count; p++) {
        if (project(domain, p, instr->axes | instr->over, NULL) != p) continue;
        int64_t first = project(domain, p, instr->axes, NULL);
        out[first] = first == p ? a[p] : apply(instr, out[first], a[p]);
    }
    const sd_access *access = &step->accesses[instr->access];
    for (int64_t p = 0; p < count; p++) {
        if (instr->over) out[p] = out[project(domain, p, instr->axes, NULL)];
        if (instr->kind == SD_INSTR_MAP) out[p] = apply(instr, a[p], b[p]);
        if (instr->kind == SD_INSTR_MAP || instr->kind == SD_INSTR_REDUCE) continue;
        char *element = buffers[access->buffer] +
                        (access->offset + project(domain, p, instr->axes, access->strides)) * size;
        if (instr->kind == SD_INSTR_LOAD)
            sd_convert(SURD_I64, &out[p], instr->dtype, element);
        else
            sd_convert(instr->dtype, element, SURD_I64, instr->over ? &out[p] : &a[p]);
    }
}

static void walk(const sd_step *step, char **buffers) {
    size_t count = (size_t)sd_shape_count(&step->loop.domain);
    int64_t *all = sd_calloc(count * (size_t)step->loop.count, sizeof *all);
    assert_non_null(all);
    for (int i = 0; i < step->loop.count; i++)
        walk_instr(step, &step->loop.instrs[i], all, all + (size_t)i * count, buffers);
    sd_free(all);
}

typedef struct {
    surd_tensor *tensor;
    char *bytes; /* what the tensor should hold */
    size_t count;
} mirror;

static void launch(surd_device *device, const sd_plan *plan, void *const *addresses) {
    sd_executable *executable;
    assert_ok(device->backend->prepare(device, plan, &(surd_options){0}, &executable));
    surd_tensor *scratch =
        surd_tensor_new(device, SURD_U8, 1, (int64_t[]){(int64_t)executable->scratch_bytes});
    assert_non_null(scratch);
    sd_launch all = {.buffers = addresses, .scratch = surd_tensor_data(scratch)};
    assert_ok(device->backend->launch(executable, &all));
    device->backend->discard(executable);
    surd_tensor_free(scratch);
}

static void check_plan(surd_device *device, uint64_t seed) {
    maker m = {.dice = dice_for(seed, 0)};
    for (int i = 0; i < LOOPS_IN_PLAN; i++) make_loop(&m);
    size_t count = m.plan.bound_count = m.plan.buffers.count;
    static mirror mirrors[LOOPS_IN_PLAN * MOST_INSTRS];
    static char *on_host[COUNT(mirrors)];
    static void *on_device[COUNT(mirrors)];
    for (size_t i = 0; i < count; i++) {
        const sd_buffer *buffer = &m.plan.buffers.items[i];
        size_t skipped = chance(&m.dice, 8) ? surd_dtype_size(buffer->dtype) : 0;
        mirror *it = &mirrors[i];
        it->count = skipped + sd_buffer_bytes(buffer);
        it->bytes = sd_calloc(it->count, 1);
        it->tensor = surd_tensor_new(device, SURD_U8, 1, (int64_t[]){(int64_t)it->count});
        for (size_t k = 0; k < it->count; k++) it->bytes[k] = (char)random_bits(&m.dice);
        assert_ok(surd_tensor_write(it->tensor, it->bytes, it->count));
        on_host[i] = it->bytes + skipped;
        on_device[i] = (char *)surd_tensor_data(it->tensor) + skipped;
    }
    launch(device, &m.plan, on_device);
    for (size_t i = 0; i < m.plan.steps.count; i++) walk(&m.plan.steps.items[i], on_host);
    for (size_t i = 0; i < count; i++) {
        char *found = sd_calloc(mirrors[i].count, 1);
        assert_ok(surd_tensor_read(mirrors[i].tensor, found, mirrors[i].count));
        if (memcmp(found, mirrors[i].bytes, mirrors[i].count) != 0)
            fail_msg("seed %llu: buffer %zu differs", (unsigned long long)seed, i);
        sd_free(found);
        sd_free(mirrors[i].bytes);
        surd_tensor_free(mirrors[i].tensor);
    }
    sd_free(m.plan.buffers.items);
    sd_free(m.plan.steps.items);
    sd_arena_free(&m.plan.arena);
}

static uint64_t setting(const char *name, uint64_t otherwise) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

static void random_loops_agree_with_a_walk(void **state) {
    (void)state;
    surd_device *device;
    assert_ok(surd_device_find("cuda", &device));
    uint64_t seed = setting("SURD_TEST_SEED", 0), plans = setting("SURD_TEST_PLANS", 10);
    for (uint64_t i = 0; i < plans; i++) check_plan(device, seed + i);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_loops_agree_with_a_walk)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
