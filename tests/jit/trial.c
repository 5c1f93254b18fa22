#define _DEFAULT_SOURCE
#include "jit/trial.h"

#include "base/dtype.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

struct mappings mappings;

static void note_protection(int protection) {
    mappings.made_executable += (protection & PROT_EXEC) != 0;
    mappings.writable_and_executable += (protection & PROT_EXEC) && (protection & PROT_WRITE);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names */
void *__real_mmap(void *at, size_t bytes, int protection, int flags, int file, off_t offset);
int __real_mprotect(void *at, size_t bytes, int protection);
int __real_munmap(void *at, size_t bytes);
void *__wrap_mmap(void *at, size_t bytes, int protection, int flags, int file, off_t offset);
int __wrap_mprotect(void *at, size_t bytes, int protection);
int __wrap_munmap(void *at, size_t bytes);

void *__wrap_mmap(void *at, size_t bytes, int protection, int flags, int file, off_t offset) {
    note_protection(protection);
    mappings.open += !mappings.refuses_mapping;
    return __real_mmap(at, mappings.refuses_mapping ? 0 : bytes, protection, flags, file, offset);
}

int __wrap_mprotect(void *at, size_t bytes, int protection) {
    if (mappings.refuses_execution && (protection & PROT_EXEC)) {
        errno = EACCES;
        return -1;
    }
    note_protection(protection);
    return __real_mprotect(at, bytes, protection);
}

int __wrap_munmap(void *at, size_t bytes) {
    mappings.open--;
    return __real_munmap(at, bytes);
}
/* NOLINTEND(bugprone-reserved-identifier) */

bool has_jit(void) { return surd_cpu_isa() && strncmp(surd_cpu_isa(), "avx", 3) == 0; }

typedef struct {
    char *start;
    size_t bytes;
} fence;

static void remove_fence(void *context) {
    fence *f = context;
    assert_int_equal(__real_munmap(f->start, f->bytes), 0);
    free(f);
}

/* It starts just after a page that may not be touched, or else ends just before one. */
static surd_tensor *fenced_tensor(surd_dtype dtype, int rank, const int64_t *shape, bool at_start) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), bytes = surd_dtype_size(dtype);
    for (int i = 0; i < rank; i++) bytes *= (size_t)shape[i];
    size_t inside = (bytes + page - 1) / page * page;
    fence *f = malloc(sizeof *f);
    assert_non_null(f);
    f->bytes = inside + 2 * page;
    f->start = __real_mmap(NULL, f->bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_int_equal(__real_mprotect(f->start + page, inside, PROT_READ | PROT_WRITE), 0);
    char *data = f->start + page + (at_start ? 0 : inside - bytes);
    surd_tensor *tensor = surd_tensor_wrap(NULL, data, dtype, rank, shape, NULL);
    assert_ok(surd_tensor_on_free(tensor, remove_fence, f));
    return tensor;
}

static uint32_t draw(uint64_t *seed) {
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(*seed >> 33);
}

static double draw_number(const trial *t, uint64_t *seed) {
    static const double odd[] = {0,     INFINITY, NAN,   1,     2,      3,       0.5,  88,  104,
                                 709.5, 745,      1e-40, 1e-44, 1e-310, 1.2e-38, 3e38, 1e9, 1e300};
    if ((int)(draw(seed) % 1000) >= t->odd_per_mille) return 0.25 + draw(seed) * 0x1p-30;
    double size = draw(seed) % 4 ? odd[draw(seed) % COUNT(odd)] : draw(seed) * 0x1p-28;
    return draw(seed) % 2 ? size : -size;
}

static char *element_at(const surd_tensor *tensor, int64_t index) {
    return (char *)surd_tensor_data(tensor) + index * surd_dtype_size(surd_tensor_dtype(tensor));
}

static surd_tensor *make_input(const trial *t, int index, bool at_start) {
    int64_t shape[SURD_MAX_RANK];
    for (int i = 0; i < t->rank; i++) shape[i] = t->broadcast[index] >> i & 1 ? 1 : t->shape[i];
    surd_tensor *tensor = fenced_tensor(t->dtype, t->rank, shape, at_start);
    uint64_t seed = (uint64_t)(t->shape[t->rank - 1] * MOST_INPUTS + index);
    for (int64_t i = 0; i < surd_tensor_count(tensor); i++)
        sd_convert(t->dtype, element_at(tensor, i), SURD_F64, &(double){draw_number(t, &seed)});
    return tensor;
}

enum { MOST_RESULTS = 64 };

typedef struct {
    surd_tensor *tensors[MOST_RESULTS]; /* the inputs, then the outputs */
    int count;
} outcome;

static const char *const input_names[MOST_INPUTS] = {"a", "b", "c", "d"};

static surd_program *compile(const trial *t, const outcome *inputs, bool no_jit) {
    surd_graph *g = surd_graph_new();
    surd_value *values[MOST_INPUTS];
    for (int i = 0; i < MOST_INPUTS; i++) {
        char shape[256] = "(", next[16];
        for (int axis = 0, used = 1; axis < t->rank; axis++)
            used += snprintf(shape + used, sizeof shape - (size_t)used, "%d,%s",
                             (int)surd_tensor_shape(inputs->tensors[i])[axis],
                             axis + 1 < t->rank ? "" : ")");
        snprintf(next, sizeof next, "next_%s", input_names[i]);
        values[i] = (strstr(t->program, next) ? surd_state : surd_input)(g, input_names[i],
                                                                         t->dtype, shape);
    }
    surd_scope *scope = surd_scope_new(g);
    assert_ok(surd_scope_parse(scope, t->program, NULL));
    const char *name;
    for (size_t i = 0; (name = surd_scope_returned(scope, i)) != NULL; i++) {
        if (strncmp(name, "next_", strlen("next_")) == 0)
            surd_update(values[name[strlen("next_")] - 'a'], surd_scope_value(scope, name));
        else
            surd_output(name, surd_scope_value(scope, name));
    }
    surd_program *program =
        surd_compile(g, &(surd_options){.size = sizeof(surd_options), .no_jit = no_jit});
    if (!program) fail_msg("%s", surd_last_error());
    surd_scope_free(scope);
    surd_graph_free(g);
    return program;
}

static outcome run_trial(const trial *t, bool no_jit, bool at_start) {
    outcome result = {.count = MOST_INPUTS};
    for (int i = 0; i < MOST_INPUTS; i++) result.tensors[i] = make_input(t, i, at_start);
    surd_program *program = compile(t, &result, no_jit);
    surd_run *run = surd_run_new(program);
    for (int i = 0; i < MOST_INPUTS; i++)
        assert_ok(surd_bind(run, input_names[i], result.tensors[i]));
    int before = mappings.made_executable;
    assert_ok(surd_prepare(run));
    bool is_refused = mappings.refuses_mapping || mappings.refuses_execution;
    if (mappings.made_executable - before != (has_jit() && !no_jit && !is_refused))
        fail_msg("the JIT was%s used for %s", no_jit || is_refused ? "" : " not", t->program);
    const char *name;
    for (size_t i = 0; (name = surd_program_output(program, i)) != NULL; i++) {
        const surd_tensor *like = surd_result(run, name);
        assert_true(result.count < MOST_RESULTS);
        result.tensors[result.count] = fenced_tensor(
            surd_tensor_dtype(like), surd_tensor_rank(like), surd_tensor_shape(like), at_start);
        assert_ok(surd_bind_output(run, name, result.tensors[result.count++]));
    }
    assert_ok(surd_execute(run, NULL));
    surd_run_free(run);
    surd_program_free(program);
    return result;
}

static void expect_same(const trial *t, int index, const surd_tensor *want,
                        const surd_tensor *got) {
    surd_dtype dtype = surd_tensor_dtype(want);
    for (int64_t i = 0, count = surd_tensor_count(want); i < count; i++) {
        if (memcmp(element_at(want, i), element_at(got, i), surd_dtype_size(dtype)) == 0) continue;
        double wanted, given;
        sd_convert(SURD_F64, &wanted, dtype, element_at(want, i));
        sd_convert(SURD_F64, &given, dtype, element_at(got, i));
        if (!isnan(wanted) || !isnan(given))
            fail_msg("%s\non %s with %d columns: element %d of tensor %d is %a, but interpreted %a",
                     t->program, surd_dtype_name(t->dtype), (int)t->shape[t->rank - 1], (int)i,
                     index, given, wanted);
    }
}

static void free_outcome(const outcome *result) {
    for (int i = 0; i < result->count; i++) surd_tensor_free(result->tensors[i]);
}

void expect_agreement(const trial *t) {
    outcome want = run_trial(t, true, false);
    for (int at_start = 0; at_start < 2; at_start++) {
        outcome got = run_trial(t, false, at_start);
        for (int i = 0; i < want.count; i++) expect_same(t, i, want.tensors[i], got.tensors[i]);
        free_outcome(&got);
    }
    free_outcome(&want);
}
