/* What the front ends and libsurd-io need from the core beyond the public API. These symbols are
 * exported, but this header is not installed and nothing in it is promised to stay. */
#ifndef SD_INTERNAL_H
#define SD_INTERNAL_H

#include <surd/graph.h>

/* Nodes built from now on, and their gradients, remember this source line; 0 for none. An error
 * found only when shapes are bound then starts with "line N: ". */
SURD_API void surd_internal_set_line(surd_graph *graph, int line);
/* Makes the calling thread's last error the graph's error, in place of any that it has. */
SURD_API void surd_internal_keep_error(surd_graph *graph);
/* From now on, growing past that many nodes is an error; 0 for no limit. */
SURD_API void surd_internal_limit_nodes(surd_graph *graph, int limit);
/* x again, as a value of its own that gradients pass through. */
SURD_API surd_value *surd_internal_alias(surd_value *x);
/* The weak literal for a number (a bool is a plain bool), or the value itself. */
struct surd_arg;
SURD_API surd_value *surd_internal_operand(surd_graph *graph, const struct surd_arg *arg);
/* The libraries that can be loaded at run time, as in "NVRTC 13.0". NULL past the last. */
SURD_API const char *surd_internal_optional_library(size_t index);
/* Why the option `onednn` would change nothing; NULL if oneDNN can be used. */
SURD_API const char *surd_internal_onednn_absence(void);

#endif
