/* The linker sends surd's calls to the system and to its arenas here; CMakeLists.txt lists them. */
#define _GNU_SOURCE
#include "faults/inject.h"

#include "base/table.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses) */
#define WRAP(type, name, ...)                                                                      \
    type __real_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

/* Memory and threads. */

static bool has_room(const char *call) {
    if (!is_refused(FAULT_ARENA, call)) return true;
    surd_internal_set_error(SURD_E_MEMORY, "out of memory");
    return false;
}

WRAP(void *, sd_arena_alloc, sd_arena *arena, size_t count, size_t size) {
    return has_room("sd_arena_alloc") ? __real_sd_arena_alloc(arena, count, size) : NULL;
}

WRAP(void *, sd_arena_copy, sd_arena *arena, const void *source, size_t count, size_t size) {
    return has_room("sd_arena_copy") ? __real_sd_arena_copy(arena, source, count, size) : NULL;
}

WRAP(char *, sd_arena_string, sd_arena *arena, const char *string, size_t length) {
    return has_room("sd_arena_string") ? __real_sd_arena_string(arena, string, length) : NULL;
}

WRAP(bool, sd_table_add, sd_table *table, uint64_t hash, void *item) {
    return has_room("sd_table_add") && __real_sd_table_add(table, hash, item);
}

static _Atomic int64_t mapped_bytes;

WRAP(void *, mmap, void *at, size_t bytes, int access, int flags, int descriptor, off_t offset) {
    void *const failed = MAP_FAILED; /* NOLINT(performance-no-int-to-ptr) */
    if (is_refused(FAULT_PAGES, "mmap")) return failed;
    void *start = __real_mmap(at, bytes, access, flags, descriptor, offset);
    if (start != failed) mapped_bytes += (int64_t)bytes;
    return start;
}

WRAP(int, munmap, void *start, size_t bytes) {
    mapped_bytes -= (int64_t)bytes;
    return __real_munmap(start, bytes);
}

WRAP(int, mprotect, void *start, size_t bytes, int access) {
    return is_refused(FAULT_PAGES, "mprotect") ? -1 : __real_mprotect(start, bytes, access);
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
     void *argument) {
    if (is_refused(FAULT_THREADS, "pthread_create")) return EAGAIN;
    return __real_pthread_create(thread, attributes, run, argument);
}

/* Descriptors. */

WRAP(int, open, const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    if (is_refused(flags & O_CREAT ? FAULT_DISK : FAULT_READING, "open")) return -1;
    return __real_open(path, flags, mode);
}

WRAP(int, memfd_create, const char *name, unsigned flags) {
    return is_refused(FAULT_READING, "memfd_create") ? -1 : __real_memfd_create(name, flags);
}

/* As under a stream of signals: one call is interrupted, and the next moves a single byte. */
static bool is_interrupted(const char *call, size_t *bytes) {
    if (!is_refused(FAULT_INTERRUPT, call)) return false;
    if (*bytes) *bytes = 1;
    return calls_counted() % 2;
}

WRAP(ssize_t, read, int descriptor, void *data, size_t bytes) {
    if (is_refused(FAULT_READING, "read") || is_interrupted("read", &bytes)) return -1;
    return __real_read(descriptor, data, bytes);
}

WRAP(ssize_t, pread, int descriptor, void *data, size_t bytes, off_t offset) {
    if (is_refused(FAULT_READING, "pread") || is_interrupted("pread", &bytes)) return -1;
    return __real_pread(descriptor, data, bytes, offset);
}

WRAP(ssize_t, write, int descriptor, const void *data, size_t bytes) {
    if (is_refused(FAULT_DISK, "write") || is_interrupted("write", &bytes)) return -1;
    return __real_write(descriptor, data, bytes);
}

WRAP(int, fsync, int descriptor) {
    (void)descriptor; /* thousands of real ones would take minutes */
    return is_refused(FAULT_DISK, "fsync") || is_interrupted("fsync", &(size_t){0}) ? -1 : 0;
}

WRAP(int, ftruncate, int descriptor, off_t bytes) {
    return is_refused(FAULT_DISK, "ftruncate") ? -1 : __real_ftruncate(descriptor, bytes);
}

WRAP(int, rename, const char *from, const char *to) {
    return is_refused(FAULT_DISK, "rename") ? -1 : __real_rename(from, to);
}

WRAP(int, renameat2, int here, const char *from, int there, const char *to, unsigned flags) {
    if (is_refused(FAULT_DISK, "renameat2")) return -1;
    return __real_renameat2(here, from, there, to, flags);
}

WRAP(int, link, const char *from, const char *to) {
    return is_refused(FAULT_DISK, "link") ? -1 : __real_link(from, to);
}

/* Streams. The linker cannot reach the calls that stdio makes, so each stream gets a descriptor's
 * functions from here. They fail as glibc's own do: it repeats a short write, but no other. */

typedef struct {
    FILE *inner, *outer;
    int descriptor;
} stream;

static stream streams[16];

static ssize_t read_stream(void *cookie, char *data, size_t bytes) {
    return __wrap_read(((stream *)cookie)->descriptor, data, bytes);
}

static ssize_t write_stream(void *cookie, const char *data, size_t bytes) {
    size_t done = 0;
    for (ssize_t more; done < bytes; done += (size_t)more) {
        more = __wrap_write(((stream *)cookie)->descriptor, data + done, bytes - done);
        if (more < 0) break;
    }
    return (ssize_t)done;
}

static int seek_stream(void *cookie, off64_t *offset, int whence) {
    *offset = lseek(((stream *)cookie)->descriptor, *offset, whence);
    return *offset < 0 ? -1 : 0;
}

static int close_stream(void *cookie) {
    stream *closed = cookie;
    int result = fclose(closed->inner);
    *closed = (stream){0};
    return is_refused(FAULT_DISK, "close") ? -1 : result;
}

WRAP(int, fileno, FILE *file) {
    for (size_t i = 0; i < sizeof streams / sizeof *streams; i++)
        if (streams[i].outer == file) return streams[i].descriptor;
    return __real_fileno(file);
}

/* On failure the file is still open. */
static FILE *wrap_stream(FILE *file) {
    stream *vacant = streams;
    while (vacant->outer) vacant++;
    cookie_io_functions_t functions = {read_stream, write_stream, seek_stream, close_stream};
    *vacant = (stream){file, fopencookie(vacant, "r+", functions), __real_fileno(file)};
    return vacant->outer;
}

/* Takes over the file. */
static FILE *with_faults(FILE *file) {
    FILE *outer = file ? wrap_stream(file) : NULL;
    if (file && !outer) fclose(file);
    return outer;
}

WRAP(FILE *, fopen, const char *path, const char *mode) {
    if (is_refused(*mode == 'r' ? FAULT_READING : FAULT_DISK, "fopen")) return NULL;
    return with_faults(__real_fopen(path, mode));
}

WRAP(FILE *, tmpfile, void) {
    return is_refused(FAULT_DISK, "tmpfile") ? NULL : with_faults(__real_tmpfile());
}

/* A failure leaves the descriptor open. */
WRAP(FILE *, fdopen, int descriptor, const char *mode) {
    int copy = dup(descriptor);
    FILE *inner = __real_fdopen(copy, mode), *outer = with_faults(inner);
    if (!inner) close(copy);
    if (outer) close(descriptor);
    return outer;
}
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses) */

holdings holdings_now(void) {
    enum { DESCRIPTORS_IN_REACH = 32 };
    holdings now = {.heap_bytes = heap_bytes_held(), .mapped_bytes = mapped_bytes};
    for (int i = 0; i < DESCRIPTORS_IN_REACH; i++) now.descriptors += fcntl(i, F_GETFD) >= 0;
    return now;
}
