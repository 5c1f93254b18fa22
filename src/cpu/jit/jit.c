/* Gathers a plan's kernels, and gives them memory to run in. */
#include "cpu/jit/kernel.h"
#include "system/pages.h"

#include <string.h>

/* In the costs of graph/primitive.h. */
enum {
    BUDGET = 1 << 17, /* keeps a plan's code to some tens of megabytes */
    /* Past this, code no longer stays in cache. Then a short loop that is mostly elementary
     * functions is faster in the interpreter, which has one copy of each. */
    CACHED = 1 << 11,
    FUNCTION = 8,
    SHORT_LOOP = 1 << 14 /* points */
};

struct sd_jit {
    sd_target target;
    sd_bytes code;
    SD_ARRAY(struct entry {
        sd_jit_kernel *kernel;
        size_t offset;
    })
    entries;
    int64_t spent;
    void *mapping;
    size_t mapped_bytes;
};

bool sd_jit_new(const sd_kernels *kernels, sd_jit **jit) {
    const sd_machine *machine = SD_HAVE_JIT ? sd_target_machine(kernels->isa) : NULL;
    *jit = machine ? sd_calloc(1, sizeof **jit) : NULL;
    if (*jit) (*jit)->target = (sd_target){.machine = machine, .kernels = kernels};
    return *jit || !machine;
}

static void free_drafts(sd_jit *jit) {
    sd_assembly_free(&jit->target.assembly);
    sd_free(jit->code.items);
    sd_free(jit->entries.items);
    *jit = (sd_jit){.mapping = jit->mapping, .mapped_bytes = jit->mapped_bytes};
}

void sd_jit_free(sd_jit *jit) {
    if (!jit) return;
    free_drafts(jit);
    if (jit->mapping) sd_unmap(jit->mapping, jit->mapped_bytes);
    sd_free(jit);
}

bool sd_jit_suits(const sd_kernels *kernels, const sd_loop *loop) {
    int interpreted = 0, maps = 0;
    for (const sd_instr *instr = loop->instrs; instr < loop->instrs + loop->count; instr++) {
        surd_dtype from = loop->instrs[instr->operands[0]].dtype, real;
        if (instr->kind != SD_INSTR_MAP) continue;
        maps++;
        interpreted += !sd_jit_can_map(instr->primitive, from, instr->dtype, &real);
    }
    return sd_target_machine(kernels->isa) && 4 * interpreted <= maps;
}

bool sd_jit_admit(sd_jit *jit, const sd_loop *loop) {
    int64_t cost = 0, in_functions = 0;
    for (const sd_instr *instr = loop->instrs; instr < loop->instrs + loop->count; instr++) {
        int each = instr->kind == SD_INSTR_MAP ? sd_primitives[instr->primitive].cost : 1;
        cost += each;
        in_functions += each >= FUNCTION ? each : 0;
    }
    bool gains_little = 3 * in_functions > cost && sd_shape_count(&loop->domain) < SHORT_LOOP;
    if (jit->spent + cost > (gains_little ? CACHED : BUDGET)) return false;
    jit->spent += cost;
    return true;
}

bool sd_jit_compile(sd_jit *jit, const sd_jit_request *request, sd_jit_kernel *kernel) {
    size_t starts[SD_SECTION_COUNT];
    jit->target.request = request;
    return sd_write_kernel(&jit->target, &kernel->frame_bytes) &&
           sd_assembly_link(&jit->target.assembly, sd_target_resolve, &jit->code, starts) &&
           SD_PUSH(&jit->entries, (struct entry){kernel, starts[SD_USUAL_CODE]});
}

void sd_jit_call_map(sd_map_fn map, void *cells, int vector_bytes, int count, int immediate) {
    sd_map_args args = {.out = {cells}, .count = count, .immediate = immediate};
    for (int k = 0; k < SD_MAX_OPERANDS; k++)
        args.in[k] = (char *)cells + k * SD_GROUP_VECTORS * vector_bytes;
    map(&args);
}

bool sd_jit_seal(sd_jit *jit) {
    size_t bytes = jit->code.count;
    if (!bytes) return true;
    char *code = sd_map_code(jit->code.items, bytes);
    if (!code) return false;
    jit->mapping = code;
    jit->mapped_bytes = bytes;
    for (size_t i = 0; i < jit->entries.count; i++) {
        const char *start = code + jit->entries.items[i].offset;
        memcpy(&jit->entries.items[i].kernel->run, &start, sizeof start);
    }
    free_drafts(jit);
    return true;
}
