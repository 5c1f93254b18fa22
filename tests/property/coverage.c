#include "coverage.h"

#include "support/test.h"

static void record_operands(coverage *c, const program *p, const node *n) {
    const node *a = &p->nodes[n->in[0]], *b = &p->nodes[n->in[1]];
    if (ops[n->op].binary && !a->weak && !b->weak) {
        c->features[BROADCAST] += !extent_equal(form_count(&a->form), form_count(&b->form));
        c->features[MIXED_DTYPES] += a->dtype != b->dtype;
    }
    if (n->op != OP_MATMUL) return;
    c->by_flags[n->trans_a][n->trans_b]++;
    c->features[VECTOR_PRODUCT] += a->form.rank == 1 || b->form.rank == 1;
    form batch_a = a->form, batch_b = b->form;
    batch_a.rank -= 2;
    batch_b.rank -= 2;
    c->features[BATCH_BROADCAST] += batch_a.rank > 0 && batch_b.rank > 0 &&
                                    !extent_equal(form_count(&batch_a), form_count(&batch_b));
}

static void record_node(coverage *c, const program *p, int i) {
    const node *n = &p->nodes[i];
    int operands = operand_count(n);
    c->by_dtype[n->op][operands ? p->nodes[n->in[operands - 1]].dtype : n->dtype]++;
    record_operands(c, p, n);

    int64_t count = form_count(&n->form).at[0];
    int64_t columns = n->form.rank ? n->form.dims[n->form.rank - 1].at[0] : 1;
    c->features[EMPTY] += count == 0;
    c->features[SYMBOLIC] += !form_is_fixed(&n->form);
    c->features[RANK_8] += n->form.rank == SURD_MAX_RANK;
    c->features[WEAK_EXPRESSION] += n->weak && is_elementwise(n->op);
    c->features[ZERO_STRIDE] += n->repeated_axes != 0;
    c->features[UPDATE] += is_updated(n);
    c->features[SWAP] += is_updated(n) && n->update != i && is_updated(&p->nodes[n->update]) &&
                         p->nodes[n->update].update == i;
    c->features[LONG_ROWS] += columns >= 50000 && count > columns;
    c->features[THREE_COLUMNS] += columns == 3 && count >= 10000;
    c->features[HALF_A_MILLION] += count >= 500000;
    for (int k = 0; k < n->index_count; k++)
        c->features[STEPPED_SLICE] += n->index[k].kind == RANGE && n->index[k].step != 1;
}

void record(coverage *c, const program *p, const bool counted[MAX_NODES]) {
    for (int i = 0; i < p->node_count; i++)
        if (counted[i]) record_node(c, p, i);
}

void require_op(const coverage *c, opcode op, int least) {
    int uses = 0;
    for (int t = 0; t < DTYPES; t++) uses += c->by_dtype[op][t];
    if (uses < least) fail_msg("%s was tested only %d times", ops[op].name, uses);
}

void require_features(const coverage *c, const feature *wanted, int count, int least) {
    for (int i = 0; i < count; i++)
        if (c->features[wanted[i]] < least)
            fail_msg("feature %d was tested only %d times", wanted[i], c->features[wanted[i]]);
}

void require_matmul_flags(const coverage *c, int least) {
    for (int flags = 0; flags < 4; flags++)
        assert_in_range(c->by_flags[flags / 2][flags % 2], least, INT32_MAX);
}
