#define _GNU_SOURCE
#include "system/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

_Static_assert(SD_LONGEST_PATH >= PATH_MAX, "realpath needs that much");

static sd_file_facts facts_of(const struct stat *about) {
    mode_t mode = about->st_mode;
    return (sd_file_facts){.kind = S_ISREG(mode)   ? SD_PLAIN_FILE
                                   : S_ISDIR(mode) ? SD_FOLDER
                                                   : SD_STREAM,
                           .size = (uint64_t)about->st_size,
                           .volume = about->st_dev,
                           .serial = about->st_ino};
}

sd_file_facts sd_path_facts(const char *path) {
    struct stat about;
    return stat(path, &about) == 0 ? facts_of(&about) : (sd_file_facts){.kind = SD_ABSENT};
}

sd_file_facts sd_descriptor_facts(int descriptor) {
    struct stat about;
    return fstat(descriptor, &about) == 0 ? facts_of(&about) : (sd_file_facts){.kind = SD_ABSENT};
}

bool sd_name_is_taken(const char *path) {
    struct stat about;
    return lstat(path, &about) == 0;
}

bool sd_may_write(const char *path) { return access(path, W_OK) == 0; }

bool sd_real_path(const char *path, char real[SD_LONGEST_PATH]) {
    return realpath(path, real) != NULL;
}

bool sd_make_private_folder(const char *path) { return mkdir(path, S_IRWXU) == 0; }

int sd_open_to_read(const char *path, bool patient) {
    return open(path, O_RDONLY | O_CLOEXEC | (patient ? 0 : O_NONBLOCK));
}

int sd_open_unique(char *path) { return mkostemp(path, O_CLOEXEC); }

int sd_open_in_memory(void) { return memfd_create("surd", MFD_CLOEXEC); }

bool sd_close(int descriptor) { return close(descriptor) == 0; }

/* A signal ends the wait for a pipe, which may have no other end. */
int64_t sd_read(int descriptor, void *data, size_t most) { return read(descriptor, data, most); }

int64_t sd_read_at(int descriptor, uint64_t offset, void *data, size_t most) {
    for (;;) {
        ssize_t got = pread(descriptor, data, most, (off_t)offset);
        if (got >= 0 || errno != EINTR) return got;
    }
}

bool sd_write_all(int descriptor, const void *data, size_t bytes) {
    for (const char *from = data; bytes > 0;) {
        ssize_t written = write(descriptor, from, bytes);
        if (written < 0 && errno == EINTR) continue;
        if (written < 0) return false;
        from += written;
        bytes -= (size_t)written;
    }
    return true;
}

bool sd_rewind(int descriptor) { return lseek(descriptor, 0, SEEK_SET) == 0; }

bool sd_seek(FILE *file, uint64_t offset) { return fseeko(file, (off_t)offset, SEEK_SET) == 0; }

bool sd_truncate(FILE *file, uint64_t bytes) { return ftruncate(fileno(file), (off_t)bytes) == 0; }

bool sd_sync(FILE *file) {
    while (fsync(fileno(file)) != 0)
        if (errno != EINTR) return errno == EINVAL;
    return true;
}
