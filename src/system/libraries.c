#define _GNU_SOURCE
#include "system/libraries.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

void *sd_open_library(const char *path, bool global) {
    return dlopen(path, RTLD_NOW | (global ? RTLD_GLOBAL : RTLD_LOCAL));
}

const char *sd_library_refusal(void) {
    const char *why = dlerror();
    return why ? why : "the loader gives no reason";
}

void *sd_library_symbol(void *library, const char *name) { return dlsym(library, name); }

const char *sd_bind_symbols(void *library, const sd_wanted_symbol *symbols) {
    for (const sd_wanted_symbol *s = symbols; s->name; s++) {
        void *found = dlsym(library, s->name);
        if (!found) return s->name;
        memcpy(s->pointer, &found, sizeof found);
    }
    return NULL;
}

typedef struct {
    uintptr_t address;
    const char *file;
} search;

static int look_in(struct dl_phdr_info *object, size_t size, void *context) {
    search *sought = context;
    (void)size;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        uintptr_t start = object->dlpi_addr + object->dlpi_phdr[i].p_vaddr;
        if (object->dlpi_phdr[i].p_type != PT_LOAD ||
            sought->address - start >= object->dlpi_phdr[i].p_memsz)
            continue;
        sought->file = *object->dlpi_name ? object->dlpi_name : "/proc/self/exe";
        return 1;
    }
    return 0;
}

/* Not dladdr, which calls the program by whatever its first argument says. */
bool sd_folder_holding(const void *address, char folder[SD_LONGEST_PATH]) {
    search sought = {.address = (uintptr_t)address};
    if (!dl_iterate_phdr(look_in, &sought) || !sd_real_path(sought.file, folder)) return false;
    *strrchr(folder, '/') = '\0';
    return true;
}
