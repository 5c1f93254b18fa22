/* Reading and writing arrays in files. This is libsurd-io.
 *
 * A file's format is told by its content: NumPy's .npy or .npz. It may be a pipe. Tensors that are
 * read are row-major, on the CPU, and the caller frees them. */
#ifndef SURD_IO_H
#define SURD_IO_H

#include <surd/tensor.h>

/* Reads one array. `name` may be NULL if the file holds no other. */
SURD_API surd_tensor *surd_load(const char *path, const char *name);

/* An open file of arrays. One thread at a time may use it. */
typedef struct surd_archive surd_archive;

SURD_API surd_archive *surd_archive_open(const char *path);
SURD_API void surd_archive_free(surd_archive *archive);
/* NULL, which is no error, past the last. The one array of an .npy file has no name. */
SURD_API const char *surd_archive_name(const surd_archive *archive, size_t index);
/* `name` may be NULL if the file holds one array. */
SURD_API surd_tensor *surd_archive_read(surd_archive *archive, const char *name);

/* These replace a file only once the new one is whole and on disk, so a failure leaves the old
 * one as it was. Its permissions are kept, and symbolic links are followed. */
SURD_API surd_status surd_save_npy(const char *path, const surd_tensor *tensor);
SURD_API surd_status surd_save_npz(const char *path, size_t count, const char *const *names,
                                   surd_tensor *const *tensors);

#endif
