/* A file holds a header, the image and the whole key. The key's hash picks one of a fixed number of
 * names, so the folder cannot grow without end: two keys that meet just replace each other. */
#define _POSIX_C_SOURCE 200809L

#include "cuda/disk_cache.h"

#include "base/table.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_ENTRIES = 4096, LONGEST_PATH = 4096 };

typedef struct {
    char magic[8];
    uint64_t image_bytes, key_bytes, checksum;
} header;

static header header_of(const char *key, const sd_cuda_image *image) {
    return (header){"surdcu1", image->bytes, strlen(key), sd_hash(0, image->data, image->bytes)};
}

/* False if there is to be no cache. */
static bool path_of(const char *key, char path[LONGEST_PATH]) {
    const char *folder = getenv("SURD_CUDA_CACHE"), *below = "";
    if (folder && strcmp(folder, "off") == 0) return false;
    if (!folder) {
        folder = getenv("XDG_CACHE_HOME");
        below = "/surd/cuda";
        if (!folder || *folder != '/') {
            folder = getenv("HOME");
            below = "/.cache/surd/cuda";
        }
    }
    unsigned slot = (unsigned)(sd_hash(0, key, strlen(key)) % MOST_ENTRIES);
    return folder && *folder &&
           snprintf(path, LONGEST_PATH, "%s%s/%03x.bin", folder, below, slot) < LONGEST_PATH;
}

static bool read_entry(FILE *file, const char *key, sd_cuda_image *image) {
    struct stat about;
    header found;
    size_t key_bytes = strlen(key);
    if (fstat(fileno(file), &about) != 0 || !S_ISREG(about.st_mode) ||
        (uint64_t)about.st_size <= sizeof found + key_bytes ||
        fread(&found, sizeof found, 1, file) != 1)
        return false;
    size_t rest = (size_t)about.st_size - sizeof found;
    image->bytes = rest - key_bytes;
    if (found.image_bytes != image->bytes) return false;
    image->data = sd_alloc_aligned(rest);
    if (!image->data || fread(image->data, rest, 1, file) != 1) return false;
    header expected = header_of(key, image);
    return memcmp(&found, &expected, sizeof found) == 0 &&
           memcmp(image->data + image->bytes, key, key_bytes) == 0;
}

sd_cuda_image sd_cuda_cache_read(const char *key) {
    char path[LONGEST_PATH];
    sd_cuda_image image = {0};
    /* Opening a pipe would block. */
    int descriptor = path_of(key, path) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (descriptor < 0) return image;
    FILE *file = fdopen(descriptor, "rb");
    if (!file) {
        close(descriptor);
        return image;
    }
    if (!read_entry(file, key, &image)) {
        sd_free(image.data);
        image = (sd_cuda_image){0};
    }
    fclose(file);
    return image;
}

/* The folders are private, since what is in them gets run. */
static void make_folders_above(char *path) {
    for (char *slash = path; (slash = strchr(slash + 1, '/')) != NULL;) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
}

static bool write_all(int descriptor, const void *data, size_t bytes) {
    return write(descriptor, data, bytes) == (ssize_t)bytes;
}

/* Not synced: the checksum finds an entry that a crash has cut short. */
void sd_cuda_cache_write(const char *key, const sd_cuda_image *image) {
    char path[LONGEST_PATH], draft[LONGEST_PATH + sizeof ".XXXXXX"];
    if (!path_of(key, path)) return;
    make_folders_above(path);
    (void)snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    int descriptor = mkstemp(draft);
    if (descriptor < 0) return;
    header start = header_of(key, image);
    bool written = write_all(descriptor, &start, sizeof start) &&
                   write_all(descriptor, image->data, image->bytes) &&
                   write_all(descriptor, key, start.key_bytes);
    if (close(descriptor) != 0 || !written || rename(draft, path) != 0) unlink(draft);
}
