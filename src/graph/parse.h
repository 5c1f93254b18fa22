/* Shapes and indices written as text, as in "(2 * n, -1)" and "..., 1:n - 1, None". */
#ifndef SD_GRAPH_PARSE_H
#define SD_GRAPH_PARSE_H

#include "graph/graph.h"

/* Whether a name that no input's shape has used is a new symbol, or an error. */
typedef enum { SD_OLD_SYMBOLS, SD_NEW_SYMBOLS } sd_symbol_rule;

surd_status sd_parse_shape(surd_graph *graph, const char *call, const char *text,
                           sd_symbol_rule symbols, sd_shape *shape);

typedef struct {
    enum { SD_INDEX_AT, SD_INDEX_RANGE, SD_INDEX_NEW_AXIS, SD_INDEX_ELLIPSIS } kind;
    sd_dim parts[3]; /* start, stop and step; SD_INDEX_AT has only the first */
    bool given[3];
} sd_index_item;

/* Every axis indexed, as many added, and an ellipsis. */
enum { SD_MAX_INDEX_ITEMS = 2 * SURD_MAX_RANK + 1 };

typedef struct {
    int count;
    sd_index_item items[SD_MAX_INDEX_ITEMS];
} sd_index;

surd_status sd_parse_index(surd_graph *graph, const char *call, const char *text, sd_index *index);

/* The dimension that element `index` of an integer input decides. */
sd_dim sd_input_element(const surd_value *input, int64_t index);

#endif
