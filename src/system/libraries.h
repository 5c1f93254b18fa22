/* Libraries that are loaded at run time, and stay loaded. Nothing here reports an error. */
#ifndef SD_SYSTEM_LIBRARIES_H
#define SD_SYSTEM_LIBRARIES_H

#include "system/files.h"

/* A name without a slash is searched for. With `global`, libraries that are loaded later see its
 * symbols. After NULL, sd_library_refusal says why, until this thread's next call here. */
void *sd_open_library(const char *path, bool global);
const char *sd_library_refusal(void);
/* NULL if it has none of that name. */
void *sd_library_symbol(void *library, const char *name);

typedef struct {
    const char *name;
    void *pointer; /* the address of the function pointer that is to hold it */
} sd_wanted_symbol;

/* Looks up a list that ends with {0}. Gives the first name that the library lacks, or NULL. */
const char *sd_bind_symbols(void *library, const sd_wanted_symbol *symbols);

/* The folder of the library or program in which `address` lies, with symbolic links followed. */
bool sd_folder_holding(const void *address, char folder[SD_LONGEST_PATH]);

#endif
