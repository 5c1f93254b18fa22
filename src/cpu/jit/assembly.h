/* A kernel's machine code as it is written: sections of bytes, and references between them. */
#ifndef SD_CPU_JIT_ASSEMBLY_H
#define SD_CPU_JIT_ASSEMBLY_H

#include "base/memory.h"

/* Rare code lies apart, so that the usual path takes no branch and stays dense. */
typedef enum { SD_POOL, SD_USUAL_CODE, SD_RARE_CODE, SD_SECTION_COUNT } sd_section;

typedef struct {
    sd_section section;
    size_t offset;
} sd_position;

typedef SD_ARRAY(unsigned char) sd_bytes;

/* Starts as {0}. Nothing fails on the spot; `failed` tells whether memory ran out. */
typedef struct {
    sd_bytes sections[SD_SECTION_COUNT];
    sd_section current;
    SD_ARRAY(sd_position) labels;
    SD_ARRAY(struct sd_reference {
        sd_position from;
        int label;
    })
    references;
    bool failed;
} sd_assembly;

/* The label of the pool's start. */
enum { SD_POOL_LABEL };

void sd_assembly_start(sd_assembly *a);
void sd_assembly_free(sd_assembly *a);
void sd_assembly_append(sd_assembly *a, const void *bytes, size_t count);
int sd_assembly_new_label(sd_assembly *a);
void sd_assembly_place_label(sd_assembly *a, int label);
/* Notes that what will lie `ahead` bytes from here refers to the label. */
void sd_assembly_refer(sd_assembly *a, size_t ahead, int label);

/* Completes a reference, given how far its label is from it. */
typedef void (*sd_resolve_fn)(unsigned char *reference, int64_t distance);
/* Appends the sections to `code`, each aligned, and tells where they start. */
bool sd_assembly_link(const sd_assembly *a, sd_resolve_fn resolve, sd_bytes *code,
                      size_t starts[SD_SECTION_COUNT]);

#endif
