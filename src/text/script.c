#include "text/script.h"

#include <string.h>

sd_script *sd_script_new(const char *text, const char *origin) {
    static const char byte_order_mark[] = "\xEF\xBB\xBF";
    if (strncmp(text, byte_order_mark, strlen(byte_order_mark)) == 0)
        text += strlen(byte_order_mark);
    size_t length = strlen(text);
    if (length > SD_TEXT_MAX_BYTES) {
        surd_internal_set_error(SURD_E_LIMIT, "the program is longer than %d MiB",
                                SD_TEXT_MAX_BYTES >> 20);
        return NULL;
    }
    sd_script *script = sd_calloc(1, sizeof *script);
    if (!script) return NULL;
    script->source.text = sd_arena_string(&script->arena, text, length);
    if (origin) script->source.origin = sd_arena_string(&script->arena, origin, strlen(origin));
    if (script->source.text && (!origin || script->source.origin)) return script;
    sd_script_free(script);
    return NULL;
}

void sd_script_free(sd_script *script) {
    sd_arena_free(&script->arena);
    sd_table_free(&script->symbols);
    sd_free(script->code.items);
    sd_free((void *)script->returned.items);
    sd_free(script);
}

typedef struct {
    const char *start;
    size_t length;
} span;

static bool symbol_is(const void *item, const void *key) {
    const char *name = ((const sd_symbol *)item)->name;
    const span *wanted = key;
    return strncmp(name, wanted->start, wanted->length) == 0 && !name[wanted->length];
}

sd_symbol *sd_script_find(const sd_script *script, const char *name) {
    span key = {name, strlen(name)};
    return sd_table_find(&script->symbols, sd_hash(0, name, key.length), symbol_is, &key);
}

sd_symbol *sd_script_symbol(sd_script *script, const char *name, size_t length) {
    uint64_t hash = sd_hash(0, name, length);
    sd_symbol *symbol = sd_table_find(&script->symbols, hash, symbol_is, &(span){name, length});
    if (symbol) return symbol;
    symbol = sd_arena_alloc(&script->arena, 1, sizeof *symbol);
    if (!symbol) return NULL;
    symbol->name = sd_arena_string(&script->arena, name, length);
    return symbol->name && sd_table_add(&script->symbols, hash, symbol) ? symbol : NULL;
}
