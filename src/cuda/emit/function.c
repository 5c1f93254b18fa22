#include "cuda/emit/function.h"

#include "cuda/emit/scalar.h"

#include <inttypes.h>
#include <string.h>

enum {
    DEEPEST_BLOCK = 8,
    /* With more steps than this in its blocks, a function is inlined without them, and calls a
     * whole copy for the rare operands. That keeps kernels small and quick to compile. */
    MOST_RARE_STEPS = 24,
    LIBM_STEPS = 100
};

typedef struct {
    sd_generator *g;
    surd_dtype dtype;
    bool skips_blocks;
    sd_string variables;
    sd_code code;
    int count, rare_steps;
    /* What the patches are if their block is skipped, and where each open block's share starts. */
    sd_string unpatched;
    size_t block_starts[DEEPEST_BLOCK];
} recording;

/* The vocabulary has no place for a context. */
static _Thread_local recording *current;

static sd_recorded assign(bool is_mask, const char *expression) {
    recording *r = current;
    sd_string_printf(&r->variables, " %s s%d = 0;", is_mask ? "bool" : "real", r->count);
    sd_code_line(&r->code, "s%d = %s;", r->count, expression);
    if (r->code.depth) r->rare_steps += strstr(expression, "(double)") ? LIBM_STEPS : 1;
    return (sd_recorded){r->count++};
}

sd_recorded sd_record(const char *form, bool is_mask, const sd_recorded *operands) {
    sd_phrase done = {""};
    for (size_t plain = strcspn(form, "$#"); form[plain]; plain = strcspn(form, "$#")) {
        done = sd_phrase_of(form[plain] == '$' ? "%s%.*ss%d" : "%s%.*sas_bits(s%d)", done.s,
                            (int)plain, form, operands[form[plain + 1] - '0'].index);
        form += plain + 2;
    }
    return assign(is_mask, sd_phrase_of("%s%s", done.s, form).s);
}

sd_recorded sd_record_constant(uint64_t bits) {
    const char *suffix = current->dtype == SURD_F32 ? "u" : "ull";
    return assign(false, sd_phrase_of("as_real(0x%" PRIx64 "%s)", bits, suffix).s);
}

/* Tables go in global memory, since constant memory serves a warp one address at a time. They are
 * transposed, so that a warp's lookups in one column touch one cache line. */
static size_t table_number(const void *table, int rows, int width) {
    sd_generator *g = current->g;
    size_t number = 0;
    while (number < g->tables.count && g->tables.items[number] != table) number++;
    if (number < g->tables.count) return number;
    g->functions.failed |= !SD_PUSH(&g->tables, table);
    size_t size = surd_dtype_size(current->dtype);
    surd_dtype word = current->dtype == SURD_F32 ? SURD_U32 : SURD_U64;
    sd_string_printf(&g->functions, "\nalignas(128) static __device__ const %s table%zu[%d] = {",
                     sd_gen_type(word), number, rows * width);
    for (int i = 0; i < rows * width; i++) {
        uint64_t bits;
        sd_convert(SURD_U64, &bits, word,
                   (const char *)table + (size_t)(i % rows * width + i / rows) * size);
        sd_string_printf(&g->functions, "%s0x%" PRIx64 "u,", i % rows ? " " : "\n  ", bits);
    }
    sd_string_printf(&g->functions, "\n};\n");
    return number;
}

sd_recorded sd_record_lookup(const void *table, int rows, int width, int column, sd_recorded key) {
    sd_phrase form = sd_phrase_of("as_real((table%zu + ((u32)#0 & %d))[%d])",
                                  table_number(table, rows, width), rows - 1, column * rows);
    return sd_record(form.s, false, &key);
}

sd_recorded sd_record_patch(sd_recorded old, sd_recorded mask, sd_recorded value) {
    sd_recorded patch = sd_record("$0 ? $1 : $2", false, (const sd_recorded[]){mask, value, old});
    sd_string_printf(&current->unpatched, " s%d = s%d;", patch.index, old.index);
    return patch;
}

bool sd_record_when(sd_recorded mask) {
    recording *r = current;
    if (r->skips_blocks) {
        sd_code_line(&r->code, "rare |= s%d;", mask.index);
        return false;
    }
    r->block_starts[r->code.depth] = r->unpatched.text.count;
    sd_code_line(&r->code, "if (s%d) {", mask.index);
    return true;
}

void sd_record_end(void) {
    recording *r = current;
    size_t start = r->block_starts[r->code.depth - 1];
    sd_code_line(&r->code, "} else {%s }",
                 start < r->unpatched.text.count ? r->unpatched.text.items + start : "");
}

static sd_phrase operand_list(const sd_instr *map, const char *type) {
    sd_phrase list = sd_phrase_of("%ss0", type);
    for (int i = 1; i < map->operand_count; i++) list = sd_phrase_of("%s, %ss%d", list.s, type, i);
    return list;
}

static void print_head(sd_string *text, const sd_instr *map, const char *name, const char *suffix) {
    const char *type = sd_gen_type(map->dtype);
    bool has_two = sd_primitives[map->primitive].results == 2;
    sd_string_printf(text, "\n%s %s %s%s(%s) {\n",
                     *suffix ? "static __device__ __noinline__" : "INLINE",
                     has_two ? sd_phrase_of("two<%s>", type).s : type, name, suffix,
                     operand_list(map, sd_phrase_of("%s ", type).s).s);
}

static void print_function(const recording *r, const sd_instr *map, const char *name, bool inlined,
                           const sd_recorded *out) {
    sd_string *text = &r->g->functions;
    print_head(text, map, name, inlined ? "" : "_anywhere");
    sd_string_printf(text, "  typedef %s real;\n ", sd_gen_type(map->dtype));
    sd_string_append(text, r->variables.text.items, r->variables.text.count);
    sd_string_printf(text, r->skips_blocks ? " bool rare = false;\n" : "\n");
    sd_string_append(text, r->code.string.text.items, r->code.string.text.count);
    if (r->skips_blocks)
        sd_string_printf(text, "  if (rare) return %s_anywhere(%s);\n", name,
                         operand_list(map, "").s);
    if (sd_primitives[map->primitive].results == 2)
        sd_string_printf(text, "  return two<real>{s%d, s%d};\n}\n", out[0].index, out[1].index);
    else
        sd_string_printf(text, "  return s%d;\n}\n", out[0].index);
}

/* Prints nothing for a primitive that plan/math does not define. */
static void define(sd_generator *g, const sd_instr *map, const char *name, bool skips_blocks) {
    static const sd_recorded in[SD_MAX_OPERANDS] = {{0}, {1}, {2}, {3}};
    sd_recorded out[SD_MAX_RESULTS] = {{0}};
    recording r = {
        .g = g, .dtype = map->dtype, .skips_blocks = skips_blocks, .count = map->operand_count};
    current = &r;
    bool is_defined = (map->dtype == SURD_F32 ? sd_record_f32 : sd_record_f64)(map, in, out);
    current = NULL;
    bool inlined = r.rare_steps <= MOST_RARE_STEPS;
    if (is_defined) print_function(&r, map, name, inlined, out);
    g->functions.failed |= r.variables.failed || r.code.string.failed || r.unpatched.failed;
    sd_free(r.variables.text.items);
    sd_free(r.code.string.text.items);
    sd_free(r.unpatched.text.items);
    if (!inlined) define(g, map, name, true);
}

/* True just once for each name and type. */
static bool is_new(sd_generator *g, const char *name, surd_dtype dtype) {
    sd_phrase overload = sd_phrase_of("%s %s", name, sd_gen_type(dtype));
    if (sd_table_find_named(&g->known_functions, overload.s)) return false;
    const char *key = sd_arena_string(&g->arena, overload.s, strlen(overload.s));
    void *entry = key ? sd_arena_copy(&g->arena, &key, 1, sizeof key) : NULL;
    g->functions.failed |= !entry || !sd_table_add_named(&g->known_functions, entry);
    return true;
}

sd_phrase sd_gen_function(sd_generator *g, const sd_instr *map, bool by_call) {
    sd_phrase name = sd_phrase_of("op_%s", sd_primitives[map->primitive].name);
    if (map->immediate) name = sd_phrase_of("%s_%u", name.s, (unsigned)map->immediate);
    bool is_real = map->dtype == SURD_F32 || map->dtype == SURD_F64;
    if (is_real && is_new(g, name.s, map->dtype)) define(g, map, name.s, false);
    if (!by_call || sd_primitives[map->primitive].cost == 1) return name;

    sd_phrase called = sd_phrase_of("%s_called", name.s);
    if (is_new(g, called.s, map->dtype)) {
        print_head(&g->functions, map, name.s, "_called");
        sd_string_printf(&g->functions, "  return %s(%s);\n}\n", name.s, operand_list(map, "").s);
    }
    return called;
}
