/* The bytes of a file that is being read, and what they start like. */
#ifndef SD_IO_CONTENTS_H
#define SD_IO_CONTENTS_H

#include "base/error.h"

typedef enum {
    SD_FILE_UNKNOWN,
    SD_FILE_GZIP,
    SD_FILE_NPY,
    SD_FILE_ZIP,
    SD_FILE_SAFETENSORS,
    SD_FILE_IDX,
    SD_FILE_TEXT
} sd_file_kind;

/* What comes through a pipe or out of gzip is kept in a nameless file in memory, so that every
 * reader can seek and map. */
typedef struct {
    int descriptor;
    const unsigned char *bytes; /* all of it, mapped */
    size_t size;
    sd_file_kind kind; /* neither unknown nor gzip, once it is open */
} sd_contents;

/* The most bytes that a file may be unpacked to: half of the memory, since its arrays may then be
 * copied. `wanted` only spares asking the system about a small one. */
uint64_t sd_unpacking_room(uint64_t wanted);
/* As in "it unpacks to more than 1024 MiB, half of the memory that surd may use; ADVICE". */
surd_status sd_fail_room(const char *what, uint64_t room, const char *advice);

/* It needs sd_contents_close even if this fails. */
surd_status sd_contents_open(sd_contents *contents, const char *path);
void sd_contents_close(sd_contents *contents);
/* Copies without making the mapping's pages resident. */
surd_status sd_contents_read(const sd_contents *contents, uint64_t offset, void *destination,
                             size_t bytes);

#endif
