/* Files, beyond what <stdio.h> can do. A failure sets errno, and reports no error. */
#ifndef SD_SYSTEM_FILES_H
#define SD_SYSTEM_FILES_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum { SD_LONGEST_PATH = 4096 };

typedef struct {
    /* Absent also where the system will not say. Pipes and devices are streams. */
    enum { SD_ABSENT, SD_PLAIN_FILE, SD_FOLDER, SD_STREAM } kind;
    uint64_t size, volume, serial;
} sd_file_facts;

/* Follows symbolic links. */
sd_file_facts sd_path_facts(const char *path);
sd_file_facts sd_descriptor_facts(int descriptor);

static inline bool sd_is_same_file(sd_file_facts a, sd_file_facts b) {
    return a.kind != SD_ABSENT && a.kind == b.kind && a.volume == b.volume && a.serial == b.serial;
}

/* Even if only by a symbolic link that leads nowhere. */
bool sd_name_is_taken(const char *path);
bool sd_may_write(const char *path);
/* The absolute path of a file that exists, without symbolic links. */
bool sd_real_path(const char *path, char real[SD_LONGEST_PATH]);
/* One that only this user may enter. */
bool sd_make_private_folder(const char *path);

/* These give a descriptor that no child process inherits, or -1. */

/* Opening a pipe waits for a writer only with `patient`. */
int sd_open_to_read(const char *path, bool patient);
/* A new file for this user alone. It replaces the XXXXXX with which `path` ends. */
int sd_open_unique(char *path);
/* A file without a name, in memory. */
int sd_open_in_memory(void);
bool sd_close(int descriptor);

/* These give how many bytes they got: 0 at the end, and -1 on failure. */
int64_t sd_read(int descriptor, void *data, size_t most);
int64_t sd_read_at(int descriptor, uint64_t offset, void *data, size_t most);
bool sd_write_all(int descriptor, const void *data, size_t bytes);
bool sd_rewind(int descriptor);

bool sd_seek(FILE *file, uint64_t offset);
bool sd_truncate(FILE *file, uint64_t bytes);
/* Waits until what has been flushed is on disk, if the file is of a kind that can be. */
bool sd_sync(FILE *file);

#endif
