#include "base/memory.h"
#include "fuzz/fuzz.h"

#include <string.h>
#include <surd/state.h>
#include <surd/text.h>

/* seeds.py uses these. */
static const struct {
    const char *name;
    surd_dtype dtype;
    const char *shape;
} inputs[] = {{"x", SURD_F32, "(n, 3)"},
              {"w", SURD_F32, "(3, 3)"},
              {"d", SURD_F64, "(3,)"},
              {"h", SURD_F16, "(3, 1)"},
              {"i", SURD_I32, "(3,)"},
              {"u", SURD_U8, "(n, 1)"},
              {"k", SURD_I64, "()"},
              {"b", SURD_BOOL, "(3,)"},
              {"s", SURD_F32, "(2, 2, 2)"},
              {"m", SURD_F32, "(2, 2, 3, 4)"},
              {"v", SURD_F32, "(2, 2, 2, 2, 2)"}};

static surd_value *declare_outputs(surd_scope *scope) {
    surd_value *last = NULL;
    const char *name;
    for (size_t i = 0; (name = surd_scope_returned(scope, i)) != NULL; i++)
        if (!passes(surd_output(name, last = surd_scope_value(scope, name)) == SURD_OK))
            return NULL;
    return last;
}

/* A zero byte ends the program, and what follows continues it. */
static bool parse(surd_scope *scope, const char *text, size_t size) {
    surd_parse_options options = {.size = sizeof options, .partial = size % 2 == 0};
    if (!passes(surd_scope_parse(scope, text, &options) == SURD_OK)) return false;
    const char *rest = text + strlen(text);
    return rest == text + size || passes(surd_scope_parse(scope, rest + 1, &options) == SURD_OK);
}

void try_input(const char *path, const uint8_t *bytes, size_t size) {
    (void)path;
    char *text = sd_calloc(size + 1, 1);
    if (size) memcpy(text, bytes, size);
    surd_graph *graph = surd_graph_new();
    for (size_t i = 0; i < SD_COUNT(inputs); i++)
        surd_input(graph, inputs[i].name, inputs[i].dtype, inputs[i].shape);
    surd_scope *scope = surd_scope_new(graph);
    surd_value *output = parse(scope, text, size) ? declare_outputs(scope) : NULL;
    if (output) {
        surd_graph_warning(graph, 0);
        try_graph(graph, output, size);
    }
    surd_scope_free(scope);
    surd_graph_free(graph);
    sd_free(text);
}

static bool is_in_word(uint8_t c) {
    return c == '_' || (c >= '0' && c <= '9') || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
}

/* Most changes of single bytes are syntax errors, so often a whole word is replaced. */
void mutate(mutant *input) {
    static const char words[] =
        "x w d h i u k b s m v 0 1 2 3 4 7 -1 -2 0.5 1e308 nan inf None True () [] (0,) (2,3) "
        "[1,0] "
        "x.T x[:0] m[0] w[k] -k k-1 x.shape x.size len(x) int8 uint64 bfloat16 bool 'same' 65536 "
        "2**31 2**31-1 2**32 2**40 2**55 2**62 2**63-1 -2**63 2**64-1 (2**31,2**25) zeros(2**40) "
        "zeros((0,2**55)) ones((1,1,2**31)) ones((1,1,2**20,2**20)) arange(2**33) k*2**62 ";
    size_t start = input->size ? choose(input, input->size) : 0, end = start;
    while (end < input->size && is_in_word(input->bytes[end])) end++;
    const char *word = words + choose(input, sizeof words - 1);
    while (word > words && word[-1] != ' ') word--;
    size_t length = strcspn(word, " ");
    if (end == start || input->size + length > input->room || choose(input, 4) == 0) {
        mutate_bytes(input, 0, input->size);
        return;
    }
    while (start > 0 && is_in_word(input->bytes[start - 1])) start--;
    memmove(input->bytes + start + length, input->bytes + end, input->size - end);
    memcpy(input->bytes + start, word, length);
    input->size += length - (end - start);
}
