/* A hash of what a program computes, to compare it with others. It holds no address, and nothing of
 * nodes that the program does not need. */
#include "runtime/runtime.h"

#include <string.h>

static uint64_t with_text(uint64_t hash, const char *text) {
    return sd_hash(hash, text, strlen(text) + 1);
}

static uint64_t with_dim(const sd_source *source, uint64_t hash, sd_dim dim) {
    return sd_dim_is_known(dim) ? sd_hash(hash, &dim, sizeof dim)
                                : with_text(hash, source->dims[sd_dim_index(dim)]->text);
}

static uint64_t hash_of(const sd_source *source, const sd_node *node, const uint64_t *hashes) {
    const sd_attrs *attrs = &node->attrs;
    uint64_t hash = with_text(node->out->dtype, node->op->info.name);
    for (int i = 0; i < node->inputs; i++)
        hash = sd_hash(hash, &hashes[node->in[i]->id], sizeof hash);
    for (int i = 0; attrs->window && i < SURD_MAX_RANK; i++) {
        hash = with_dim(source, hash, attrs->window->shape.dims[i]);
        hash = with_dim(source, hash, attrs->window->start[i]);
        hash = sd_hash(hash, &attrs->window->step[i], sizeof(int64_t));
    }
    if (node->op->kind == SD_OP_INPUT) return with_text(hash, attrs->data);
    if (node->op->kind == SD_OP_CONSTANT)
        return sd_hash(hash, attrs->data,
                       (size_t)sd_shape_count(node->out->shape) *
                           surd_dtype_size(node->out->dtype));
    hash = sd_hash(hash, attrs->param, sizeof attrs->param);
    return sd_hash(hash, attrs->settings, attrs->settings_size);
}

surd_status surd_program_fingerprint(const surd_program *program, uint64_t *hash) {
    if (!program) return sd_failure();
    if (!hash) return sd_fail(SURD_E_ARGUMENT, "program_fingerprint: hash is NULL");
    const sd_source *source = &program->source;
    uint64_t *hashes = sd_calloc((size_t)source->value_count, sizeof *hashes);
    if (!hashes) return SURD_E_MEMORY;
    /* The order of the nodes counts, since exchanges follow it. */
    *hash = 0;
    for (size_t i = 0; i < source->node_count; i++) {
        const sd_node *node = source->nodes[i];
        uint64_t own = hash_of(source, node, hashes);
        for (int k = 0; k < sd_result_count(node->op); k++)
            hashes[node->out[k].id] = own + (uint64_t)k;
        *hash = sd_hash(*hash, &own, sizeof own);
    }
    for (size_t i = 0; i < source->port_count; i++) {
        const sd_port *port = &source->ports[i];
        const surd_value *written = i < source->input_count ? port->update : port->value;
        if (written)
            *hash = sd_hash(with_text(*hash, port->name), &hashes[written->id], sizeof *hash);
    }
    sd_free(hashes);
    return SURD_OK;
}
