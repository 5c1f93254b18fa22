/* Arrays, tables and checkpoints in files. This is libsurd-io; docs/files.md has the formats.
 *
 * A file's format is told by its content: .npy, .npz, safetensors, IDX or a table of text such as
 * CSV, each plain or inside gzip. It may be a pipe. Tensors that are read are row-major, on the
 * CPU, and the caller frees them. They outlive their archive.
 *
 * A large array is mapped rather than copied, where its bytes can be used as they lie. Writing to
 * such a tensor changes neither the file nor any other tensor. While it lives the file may be
 * removed, or replaced as the functions here do it, but not rewritten in place. */
#ifndef SURD_IO_H
#define SURD_IO_H

#include <surd/data.h>
#include <surd/formula.h>
#include <surd/import.h>

/* Opens the file, and reads one array as surd_archive_read does. */
SURD_API surd_tensor *surd_load(const char *path, const char *name);

/* An open file of arrays. One thread at a time may use it. */
typedef struct surd_archive surd_archive;

SURD_API surd_archive *surd_archive_open(const char *path);
SURD_API void surd_archive_free(surd_archive *archive);
/* The arrays, or a table's columns. NULL, which is no error, past the last. The one array of an
 * .npy or IDX file has no name, and a column without a heading is called by its number. */
SURD_API const char *surd_archive_name(const surd_archive *archive, size_t index);
/* Whether `name` is that of an array, or picks a column by its heading. */
SURD_API bool surd_archive_has(const surd_archive *archive, const char *name);
/* `name` may be NULL if the file holds one array.
 *
 * In a table it picks columns: by heading, whatever the case, spaces and unit; by number from 0, or
 * from the end if negative; or as a list of those and of ranges, as in "x,y", "pixel0:pixel783" or
 * "1:". A range includes a heading at its end but not a number. NULL picks all. One column gives
 * shape (rows,), and a list or a range (rows, columns): int64 if all the numbers are whole, and
 * otherwise float64. A row is dropped if any column of numbers lacks its cell, whether that is
 * picked or not, so that all such reads of a table line up. */
SURD_API surd_tensor *surd_archive_read(surd_archive *archive, const char *name);
/* Reads `count` arrays into `tensors`, or fails and leaves them all NULL. A table's rows line up,
 * and only those are dropped that lack a cell in the columns picked here. */
SURD_API surd_status surd_archive_read_together(surd_archive *archive, size_t count,
                                                const char *const *names, surd_tensor **tensors);
/* How many of a table's rows the latest read dropped. */
SURD_API int64_t surd_archive_dropped_rows(const surd_archive *archive);

/* Finds which of a formula's names are columns or arrays here, and makes those float64 inputs of
 * the graph, with their tensors in the store. Set the starts first: one tells a parameter from a
 * heading that differs only in case. `columns` is NULL, or gives names their keys, as in
 * {"x", "0", "y", "Wind Speed", NULL}. */
SURD_API surd_status surd_formula_read(surd_formula *formula, surd_archive *archive,
                                       const char *const *columns, surd_graph *graph,
                                       surd_store *store);

/* The text that a safetensors file keeps under `key`, borrowed. NULL, which is no error, if there
 * is none. */
SURD_API const char *surd_archive_metadata(const surd_archive *archive, const char *key);
/* NULL, which is no error, past the last. */
SURD_API const char *surd_archive_metadata_key(const surd_archive *archive, size_t index);

/* These replace a file only once the new one is whole and on disk, so a failure or a kill leaves
 * the old one as it was. Its permissions are kept, and symbolic links are followed. The tensors may
 * be on any device. */
SURD_API surd_status surd_save_npy(const char *path, const surd_tensor *tensor);
SURD_API surd_status surd_save_npz(const char *path, size_t count, const char *const *names,
                                   surd_tensor *const *tensors);
/* `metadata` is NULL, or UTF-8 text as in {"key", "value", "key", "value", NULL}. */
SURD_API surd_status surd_save_safetensors(const char *path, size_t count, const char *const *names,
                                           surd_tensor *const *tensors,
                                           const char *const *metadata);

/* A checkpoint is a safetensors file that holds all of a store (weights, optimizer state, step and
 * random state), the position in the data, and the caller's settings. */

/* Zero is every field's default. */
typedef struct surd_checkpoint_options {
    size_t size;
    const surd_batches *batches; /* whose position is kept */
    /* Pairs as for surd_save_safetensors, which surd_archive_metadata gives back exactly. Keys that
     * start with "surd." are reserved. */
    const char *const *metadata;
    int64_t replace; /* zero: a file that exists, even since a moment ago, is an error and stays */
    const surd_model *model; /* from surd_model_tune, whose LoRA and ties are recorded */
} surd_checkpoint_options;

/* Writes as the functions above do. `options` may be NULL. If a parameter that trains, or a moment,
 * is infinite or NaN, it writes nothing and fails with SURD_E_NOT_FINITE.
 *
 * Once a trainer of the store is distributed, rank 0 alone writes. The others may call this or not:
 * they write nothing, and neither wait for the file nor learn whether it could be written. */
SURD_API surd_status surd_save_checkpoint(const char *path, const surd_store *store,
                                          const surd_checkpoint_options *options);
/* Resumes: fills the store and, unless `batches` is NULL, seeks to the saved position. The file
 * must be a checkpoint of just the store's tensors, saved with the same number of rows, batch size
 * and order. The store needs its optimizer's state by now. A refused file changes nothing. */
SURD_API surd_status surd_load_checkpoint(const char *path, surd_store *store,
                                          surd_batches *batches);
/* Fills only the weights, that is the tensors whose names are not reserved, from a checkpoint or a
 * plain safetensors or .npz file. Each must be there with its shape; a float is converted to the
 * store's float dtype. Other arrays are ignored. A refused file changes nothing. */
SURD_API surd_status surd_load_weights(const char *path, surd_store *store);
/* The format version of a checkpoint, from 1; 0 for any other file. One that is newer than this
 * library does not open. */
SURD_API int surd_archive_checkpoint_version(const surd_archive *archive);

#endif
