/* A gradient that the user wrote. Its rule is a part of the graph that starts from a placeholder,
 * and reverse mode copies that part for each gradient that arrives. */
#ifndef SD_AUTODIFF_CUSTOM_H
#define SD_AUTODIFF_CUSTOM_H

#include "graph/graph.h"

/* The node refers to these, but they are not its operands, so no program computes them for it. */
typedef struct {
    size_t count;
    surd_value *values[]; /* the placeholder, `count` inputs, and their gradients */
} sd_custom_rule;

static inline surd_value *const *sd_rule_inputs(const sd_custom_rule *rule) {
    return rule->values + 1;
}

/* NULL for any other node. */
const sd_custom_rule *sd_custom_rule_of(const sd_node *node);
/* The gradients of the rule's inputs, in the graph's arena. NULL on failure. */
surd_value **sd_apply_custom_rule(const sd_node *node, surd_value *dy);

#endif
