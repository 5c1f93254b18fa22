/* Programs as text: shapes and indices for the API, and listings for a failure. */
#ifndef TESTS_PROPERTY_TEXT_H
#define TESTS_PROPERTY_TEXT_H

#include "program.h"

typedef struct {
    char s[400];
} text;

/* Whether a dimension can be written with the program's symbols. */
bool can_spell(const program *p, extent e);
/* `free_axis`, unless it is NONE, is written as -1. */
text form_text(const program *p, const form *f, int free_axis);
text index_text(const node *n);
text integers_text(int count, const int64_t *items);
text number_text(surd_dtype t, number x);
text name_text(const char *prefix, int i);

/* Lists the nodes on standard error, much as the text language would have them. */
void print_program(const program *p);

#endif
