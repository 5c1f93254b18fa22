#define _POSIX_C_SOURCE 200809L

#include "io/output.h"

#include "io/system.h"

#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    char s[PATH_MAX];
} file_name;

/* Replaces what follows the last slash by `name`, or everything if that starts with a slash. */
static bool set_last_part(file_name *path, const char *name) {
    const char *slash = strrchr(path->s, '/');
    size_t kept = slash && name[0] != '/' ? (size_t)(slash + 1 - path->s) : 0;
    errno = ENAMETOOLONG;
    if (kept + strlen(name) >= sizeof path->s) return false;
    memcpy(path->s + kept, name, strlen(name) + 1);
    return true;
}

/* Unlike realpath, this also follows a link to a file that does not exist yet. */
static bool follow_links(const char *path, file_name *target) {
    enum { MOST_LINKS = 40 };
    target->s[0] = '\0';
    if (!set_last_part(target, path)) return false;
    for (int i = 0; i < MOST_LINKS; i++) {
        file_name link;
        ssize_t length = readlink(target->s, link.s, sizeof link.s - 1);
        if (length < 0) return true;
        link.s[length] = '\0';
        if (!set_last_part(target, link.s)) return false;
    }
    errno = ELOOP;
    return false;
}

/* Not mkstemp, since that ignores the umask. */
static int create_beside(const file_name *target, mode_t mode, file_name *temporary) {
    enum { ATTEMPTS = 1000 };
    static atomic_uint counter;
    for (int i = 0; i < ATTEMPTS; i++) {
        char name[64];
        snprintf(name, sizeof name, ".surd-%ld-%u.tmp", (long)getpid(),
                 atomic_fetch_add(&counter, 1));
        *temporary = *target;
        if (!set_last_part(temporary, name)) break;
        int descriptor = open(temporary->s, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (descriptor >= 0 || errno != EEXIST) return descriptor;
    }
    return -1;
}

/* A full disk may show only now. `status` is that of the writing so far. */
static surd_status finish(FILE *file, bool to_disk, surd_status status) {
    if (status == SURD_OK && fflush(file) != 0) status = sd_fail_system("write");
    if (status == SURD_OK && to_disk && fsync(fileno(file)) != 0 && errno != EINVAL)
        status = sd_fail_system("write");
    if (fclose(file) != 0 && status == SURD_OK) status = sd_fail_system("write");
    return status;
}

/* Makes the rename last through a power cut. The file is whole either way. */
static void sync_folder(file_name path) {
    int folder = set_last_part(&path, ".") ? open(path.s, O_RDONLY | O_CLOEXEC) : -1;
    if (folder < 0) return;
    fsync(folder);
    close(folder);
}

/* Where the group cannot be kept, its rights must not pass to another. */
static void inherit_access(int descriptor, const struct stat *old) {
    bool same_group = fchown(descriptor, old->st_uid, old->st_gid) == 0 ||
                      fchown(descriptor, (uid_t)-1, old->st_gid) == 0;
    fchmod(descriptor, old->st_mode & (same_group ? 0777U : 0707U));
}

/* `old` is NULL if there is no file yet. */
static surd_status replace(const file_name *target, const struct stat *old, sd_file_writer writer,
                           const void *context) {
    if (old && access(target->s, W_OK) != 0) return sd_fail_system("replace");
    file_name temporary;
    int descriptor = create_beside(target, old ? 0600 : 0666, &temporary);
    if (descriptor < 0) return sd_fail_system("create a file in its folder");
    if (old) inherit_access(descriptor, old);
    FILE *file = fdopen(descriptor, "wb");
    surd_status status = file ? finish(file, true, writer(file, context)) : sd_fail_system("write");
    if (!file) close(descriptor);
    if (status == SURD_OK && rename(temporary.s, target->s) != 0)
        status = sd_fail_system("replace");
    if (status == SURD_OK)
        sync_folder(*target);
    else
        unlink(temporary.s);
    return status;
}

static surd_status copy_all(FILE *from, FILE *to) {
    char buffer[BUFSIZ];
    if (fseeko(from, 0, SEEK_SET) != 0) return sd_fail_system("write a temporary file");
    for (size_t bytes; (bytes = fread(buffer, 1, sizeof buffer, from)) > 0;)
        if (fwrite(buffer, 1, bytes, to) != bytes) return sd_fail_system("write");
    return ferror(from) ? sd_fail_system("read a temporary file") : SURD_OK;
}

/* What cannot seek gets a copy of a nameless temporary file. */
static surd_status write_through(FILE *stream, sd_file_writer writer, const void *context) {
    if (lseek(fileno(stream), 0, SEEK_CUR) >= 0) return writer(stream, context);
    FILE *staged = tmpfile();
    if (!staged) return sd_fail_system("create a temporary file");
    surd_status status = writer(staged, context);
    if (status == SURD_OK) status = copy_all(staged, stream);
    fclose(staged);
    return status;
}

static surd_status write_to(const char *path, sd_file_writer writer, const void *context) {
    struct stat old, followed;
    bool exists = stat(path, &old) == 0;
    file_name target;
    if ((!exists && (errno != ENOENT || !*path)) || !follow_links(path, &target))
        return sd_fail_system("write");
    if (!exists) return replace(&target, NULL, writer, context);
    /* /dev/stdout may lead to a file that no longer has a name. */
    if (S_ISREG(old.st_mode) && stat(target.s, &followed) == 0 && followed.st_ino == old.st_ino)
        return replace(&target, &old, writer, context);
    FILE *stream = fopen(path, "wbe");
    if (!stream) return sd_fail_system("write");
    return finish(stream, false, write_through(stream, writer, context));
}

surd_status sd_write_file(const char *path, sd_file_writer writer, const void *context) {
    return sd_blame_file(path, write_to(path, writer, context));
}
