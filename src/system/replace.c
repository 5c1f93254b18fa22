#define _GNU_SOURCE

#include "system/replace.h"

#include "base/table.h"
#include "system/error.h"
#include "system/files.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/file.h>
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
        file_name next;
        ssize_t length = readlink(target->s, next.s, sizeof next.s - 1);
        if (length < 0) return true;
        next.s[length] = '\0';
        if (!set_last_part(target, next.s)) return false;
    }
    errno = ELOOP;
    return false;
}

static bool is_called(int descriptor, const file_name *name) {
    struct stat opened, named;
    return fstat(descriptor, &opened) == 0 && lstat(name->s, &named) == 0 &&
           opened.st_dev == named.st_dev && opened.st_ino == named.st_ino;
}

/* A writer keeps its temporary file locked, so one that can be locked was left by a kill. */
static void remove_if_abandoned(const file_name *temporary) {
    int descriptor = open(temporary->s, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0) return;
    if (flock(descriptor, LOCK_EX | LOCK_NB) == 0 && is_called(descriptor, temporary))
        unlink(temporary->s);
    close(descriptor);
}

/* Another writer may take a file for abandoned before it is locked. */
static bool claim(int descriptor, const file_name *temporary) {
    bool is_taken = flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    return !is_taken && is_called(descriptor, temporary);
}

/* A target's temporary names are always the same few, so what a kill leaves is found by the next
 * save. Not mkstemp, which also ignores the umask. */
static int create_beside(const file_name *target, mode_t mode, file_name *temporary) {
    enum { ATTEMPTS = 1000 };
    const char *slash = strrchr(target->s, '/'), *last_part = slash ? slash + 1 : target->s;
    unsigned tag = (unsigned)sd_hash(0, last_part, strlen(last_part));
    for (int i = 0; i < ATTEMPTS; i++) {
        char name[64];
        snprintf(name, sizeof name, ".surd-%08x-%d.tmp", tag, i);
        *temporary = *target;
        if (!set_last_part(temporary, name)) return -1;
        remove_if_abandoned(temporary);
        int descriptor = open(temporary->s, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (descriptor < 0 && errno != EEXIST) return -1;
        if (descriptor < 0) continue;
        if (claim(descriptor, temporary)) return descriptor;
        close(descriptor);
    }
    errno = EEXIST;
    return -1;
}

/* A full disk may show only now. `status` is that of the writing so far. */
static surd_status finish(FILE *file, bool to_disk, surd_status status) {
    if (status == SURD_OK && fflush(file) != 0) status = sd_fail_system("write");
    if (status == SURD_OK && to_disk && !sd_sync(file)) status = sd_fail_system("write");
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

static surd_status fail_existing(void) {
    return sd_fail(SURD_E_IO, "the file exists already, and was left as it is");
}

static surd_status give_name(const file_name *temporary, const file_name *target,
                             sd_if_existing policy) {
    if (policy == SD_REPLACE_EXISTING)
        return rename(temporary->s, target->s) == 0 ? SURD_OK : sd_fail_system("replace");
    if (renameat2(AT_FDCWD, temporary->s, AT_FDCWD, target->s, RENAME_NOREPLACE) == 0)
        return SURD_OK;
    /* Not every file system has that flag. A link never replaces either. */
    if (errno != EEXIST && link(temporary->s, target->s) == 0) {
        unlink(temporary->s);
        return SURD_OK;
    }
    return errno == EEXIST ? fail_existing() : sd_fail_system("create");
}

/* Goes through a second descriptor, so that the first keeps the lock. */
static surd_status fill(int descriptor, sd_file_writer writer, const void *context) {
    int second = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    FILE *file = second < 0 ? NULL : fdopen(second, "wb");
    if (file) return finish(file, true, writer(file, context));
    surd_status status = sd_fail_system("write");
    if (second >= 0) close(second);
    return status;
}

/* `old` is NULL if there is no file yet. */
static surd_status replace(const file_name *target, const struct stat *old, sd_if_existing policy,
                           sd_file_writer writer, const void *context) {
    if (old && policy == SD_KEEP_EXISTING) return fail_existing();
    if (old && !sd_may_write(target->s)) return sd_fail_system("replace");
    file_name temporary;
    int descriptor = create_beside(target, old ? 0600 : 0666, &temporary);
    if (descriptor < 0) return sd_fail_system("create a file in its folder");
    if (old) inherit_access(descriptor, old);
    surd_status status = fill(descriptor, writer, context);
    if (status == SURD_OK) status = give_name(&temporary, target, policy);
    if (status == SURD_OK)
        sync_folder(*target);
    else
        unlink(temporary.s);
    close(descriptor);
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

surd_status sd_write_whole(const char *path, sd_if_existing policy, sd_file_writer writer,
                           const void *context) {
    struct stat old, followed;
    bool exists = stat(path, &old) == 0;
    file_name target;
    if ((!exists && (errno != ENOENT || !*path)) || !follow_links(path, &target))
        return sd_fail_system("write");
    if (!exists) return replace(&target, NULL, policy, writer, context);
    /* /dev/stdout may lead to a file that no longer has a name. Any other that has changed since a
     * moment ago was replaced by another writer. */
    if (S_ISREG(old.st_mode) && stat(target.s, &followed) == 0)
        return replace(&target, &old, policy, writer, context);
    FILE *stream = fopen(path, "wbe");
    if (!stream) return sd_fail_system("write");
    return finish(stream, false, write_through(stream, writer, context));
}
