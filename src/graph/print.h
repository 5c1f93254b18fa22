/* Pieces of the listings of graphs and plans. */
#ifndef SD_GRAPH_PRINT_H
#define SD_GRAPH_PRINT_H

#include "base/string.h"

void sd_print_element(sd_string *out, surd_dtype dtype, const void *element);
/* Appends a Graphviz box named by `prefix` and `id`, and empties `label`. */
void sd_print_box(sd_string *out, const char *prefix, size_t id, sd_string *label);
surd_status sd_check_format(const char *call, surd_format format);

#endif
