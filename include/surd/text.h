/* Building a graph from a program in the text language; docs/language.md describes it.
 *
 * The free names of a program are the inputs and state that the graph already has. A failure also
 * becomes the graph's error, and its message gives the line, the column and a caret. */
#ifndef SURD_TEXT_H
#define SURD_TEXT_H

#include <surd/graph.h>

/* Zero is every field's default: surd_parse_options options = {.size = sizeof options}; */
typedef struct surd_parse_options {
    size_t size;
    const char *origin; /* what messages call the source, such as a file's name */
    int64_t partial;    /* nonzero: an unknown name is an error only for a value that needs it */
} surd_parse_options;

/* Adds a program to the graph, and makes what it returns outputs. `options` may be NULL. */
SURD_API surd_status surd_parse(surd_graph *graph, const char *source,
                                const surd_parse_options *options);

/* A scope keeps the variables of programs, so that the caller can choose the outputs, or continue
 * one program with another. It is of no use once its graph is freed. */
typedef struct surd_scope surd_scope;

SURD_API surd_scope *surd_scope_new(surd_graph *graph);
SURD_API void surd_scope_free(surd_scope *scope);
/* Adds a program to the graph, but declares no output. It continues the scope's earlier ones. */
SURD_API surd_status surd_scope_parse(surd_scope *scope, const char *source,
                                      const surd_parse_options *options);
/* The names of what the latest program returned. NULL, which is no error, past the last. */
SURD_API const char *surd_scope_returned(const surd_scope *scope, size_t index);
/* A returned value, a variable or an input. The latest program to use the name decides. */
SURD_API surd_value *surd_scope_value(surd_scope *scope, const char *name);

#endif
