/* A file holds a header, the image and the whole key. The key's hash picks one of a fixed number of
 * names, so the folder cannot grow without end: two keys that meet just replace each other. */

#include "cuda/disk_cache.h"

#include "base/table.h"
#include "system/files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_ENTRIES = 4096 };

typedef struct {
    char magic[8];
    uint64_t image_bytes, key_bytes, checksum;
} header;

static header header_of(const char *key, const sd_cuda_image *image) {
    return (header){"surdcu1", image->bytes, strlen(key), sd_hash(0, image->data, image->bytes)};
}

/* False if there is to be no cache. */
static bool path_of(const char *key, char path[SD_LONGEST_PATH]) {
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
           snprintf(path, SD_LONGEST_PATH, "%s%s/%03x.bin", folder, below, slot) < SD_LONGEST_PATH;
}

static bool read_all(int descriptor, void *data, size_t bytes) {
    return sd_read(descriptor, data, bytes) == (int64_t)bytes;
}

static bool read_entry(int descriptor, const char *key, sd_cuda_image *image) {
    sd_file_facts about = sd_descriptor_facts(descriptor);
    header found;
    size_t key_bytes = strlen(key);
    if (about.kind != SD_PLAIN_FILE || about.size <= sizeof found + key_bytes ||
        !read_all(descriptor, &found, sizeof found))
        return false;
    size_t rest = (size_t)about.size - sizeof found;
    image->bytes = rest - key_bytes;
    if (found.image_bytes != image->bytes) return false;
    image->data = sd_alloc_aligned(rest);
    if (!image->data || !read_all(descriptor, image->data, rest)) return false;
    header expected = header_of(key, image);
    return memcmp(&found, &expected, sizeof found) == 0 &&
           memcmp(image->data + image->bytes, key, key_bytes) == 0;
}

sd_cuda_image sd_cuda_cache_read(const char *key) {
    char path[SD_LONGEST_PATH];
    sd_cuda_image image = {0};
    int descriptor = path_of(key, path) ? sd_open_to_read(path, false) : -1;
    if (descriptor < 0) return image;
    if (!read_entry(descriptor, key, &image)) {
        sd_free(image.data);
        image = (sd_cuda_image){0};
    }
    sd_close(descriptor);
    return image;
}

/* The folders are private, since what is in them gets run. */
static void make_folders_above(char *path) {
    for (char *slash = path; (slash = strchr(slash + 1, '/')) != NULL;) {
        *slash = '\0';
        sd_make_private_folder(path);
        *slash = '/';
    }
}

/* Not synced: the checksum finds an entry that a crash has cut short. */
void sd_cuda_cache_write(const char *key, const sd_cuda_image *image) {
    char path[SD_LONGEST_PATH], draft[SD_LONGEST_PATH + sizeof ".XXXXXX"];
    if (!path_of(key, path)) return;
    make_folders_above(path);
    (void)snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    int descriptor = sd_open_unique(draft);
    if (descriptor < 0) return;
    header start = header_of(key, image);
    bool written = sd_write_all(descriptor, &start, sizeof start) &&
                   sd_write_all(descriptor, image->data, image->bytes) &&
                   sd_write_all(descriptor, key, start.key_bytes);
    if (!sd_close(descriptor) || !written || rename(draft, path) != 0) (void)remove(draft);
}
