#include "fuzz/fuzz.h"

#include <string.h>
#include <surd/io.h>

enum { MOST_ARRAYS = 32 };

static size_t bytes_of(const surd_tensor *tensor) {
    return (size_t)surd_tensor_count(tensor) * surd_dtype_size(surd_tensor_dtype(tensor));
}

void try_tensor(surd_tensor *tensor) {
    if (!passes(tensor)) return;
    const volatile unsigned char *bytes = surd_tensor_data(tensor);
    bool is_bool = surd_tensor_dtype(tensor) == SURD_BOOL;
    for (size_t i = 0, size = bytes_of(tensor); i < size; i++)
        require(bytes[i] <= 1 || !is_bool, "a bool is neither 0 nor 1");
    surd_tensor_free(tensor);
}

static bool are_equal(const surd_tensor *a, const surd_tensor *b) {
    size_t rank = (size_t)surd_tensor_rank(a);
    return surd_tensor_dtype(a) == surd_tensor_dtype(b) && surd_tensor_rank(b) == (int)rank &&
           memcmp(surd_tensor_shape(a), surd_tensor_shape(b), rank * sizeof(int64_t)) == 0 &&
           (!bytes_of(a) || memcmp(surd_tensor_data(a), surd_tensor_data(b), bytes_of(a)) == 0);
}

static void write_and_read(surd_tensor *tensor, const char *name) {
    bool as_npz = name && strlen(name) % 2;
    surd_status status = !name    ? surd_save_npy("copy", tensor)
                         : as_npz ? surd_save_npz("copy", 1, &name, &tensor)
                                  : surd_save_safetensors("copy", 1, &name, &tensor, NULL);
    if (!passes(status == SURD_OK)) return;
    surd_tensor *copy = surd_load("copy", name);
    require(copy ? are_equal(tensor, copy) : surd_last_status() == SURD_E_MEMORY,
            "an array does not read back as it was written");
    surd_tensor_free(copy);
}

void try_arrays(const char *path) {
    surd_archive *archive = surd_archive_open(path);
    if (!passes(archive)) return;
    const char *name, *key;
    for (size_t i = 0; i < MOST_ARRAYS && ((name = surd_archive_name(archive, i)) || !i); i++) {
        surd_tensor *tensor = surd_archive_read(archive, name);
        if (tensor && i == 0) write_and_read(tensor, name);
        try_tensor(tensor);
    }
    for (size_t i = 0; (key = surd_archive_metadata_key(archive, i)) != NULL; i++)
        require(surd_archive_metadata(archive, key), "a key has no metadata");
    surd_archive_free(archive);
}
