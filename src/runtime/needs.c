/* Which inputs a program needs: those that it reads, and those that only give it a size. */
#include "runtime/runtime.h"

static void mark(bool *marks, sd_dim dim) {
    if (!sd_dim_is_known(dim)) marks[sd_dim_index(dim)] = true;
}

static void mark_used_dims(const sd_source *source, bool *used) {
    for (size_t i = 0; i < source->node_count; i++) {
        const sd_window *window = source->nodes[i]->attrs.window;
        for (int axis = 0; window && axis < SURD_MAX_RANK; axis++) {
            mark(used, window->shape.dims[axis]);
            mark(used, window->start[axis]);
        }
    }
    for (size_t i = source->dim_count; i-- > 0;) {
        const sd_dim_entry *entry = source->dims[i];
        if (!used[i]) continue;
        for (int term = 0; term < entry->term_count; term++)
            for (int k = 0; k < entry->terms[term].count; k++)
                mark(used, entry->terms[term].factors[k]);
        if (entry->kind < SD_DIM_FLOOR_DIV) continue;
        mark(used, entry->a);
        mark(used, entry->b);
    }
}

/* The symbol that an extent alone settles, as n in "2 * n + 1"; else a number. */
static sd_dim lone_symbol(const sd_source *source, sd_dim dim) {
    if (sd_dim_is_known(dim)) return 0;
    const sd_dim_entry *entry = source->dims[sd_dim_index(dim)];
    if (entry->kind == SD_DIM_SYMBOL) return dim;
    sd_dim factor = 0;
    for (int i = 0; i < entry->term_count; i++) {
        if (entry->terms[i].count == 0) continue;
        if (entry->terms[i].count > 1 || factor) return 0;
        factor = entry->terms[i].factors[0];
    }
    return factor && source->dims[sd_dim_index(factor)]->kind == SD_DIM_SYMBOL ? factor : 0;
}

/* Clears the input's symbols, and tells whether any was still open. */
static bool settles(const sd_source *source, size_t input, bool *open) {
    const sd_shape *shape = source->ports[input].value->shape;
    bool any = false;
    for (int axis = 0; axis < shape->rank; axis++) {
        sd_dim symbol = lone_symbol(source, shape->dims[axis]);
        if (!symbol) continue;
        any |= open[sd_dim_index(symbol)];
        open[sd_dim_index(symbol)] = false;
    }
    return any;
}

surd_status sd_find_needs(surd_program *program) {
    sd_source *source = &program->source;
    bool *needs = sd_arena_copy(&source->arena, source->needed, source->input_count, sizeof(bool));
    bool *open = sd_arena_alloc(&source->arena, source->dim_count, sizeof(bool));
    if (!needs || !open) return SURD_E_MEMORY;
    mark_used_dims(source, open);
    for (size_t i = 0; i < source->dim_count; i++)
        if (open[i] && source->dims[i]->kind == SD_DIM_ELEMENT) needs[source->dims[i]->a] = true;
    for (size_t i = 0; i < source->input_count; i++)
        if (needs[i]) (void)settles(source, i, open);
    for (size_t i = 0; i < source->input_count; i++) needs[i] |= settles(source, i, open);
    program->needs = needs;
    return SURD_OK;
}

bool surd_program_needs(const surd_program *program, const char *name) {
    const sd_port *port = program && name ? sd_table_find_named(&program->inputs, name) : NULL;
    return port && program->needs[port->slot];
}
