#include "base/file.h"

#include "base/deadline.h"
#include "base/memory.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

void file_close(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

enum status file_open_regular(const char *path, struct error *err, int *fd, uint64_t *size)
{
    AUTO_CLOSE int opened = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat facts;
    if (opened < 0 || fstat(opened, &facts) != 0) {
        enum status status = errno == ENOENT || errno == ENOTDIR ? STATUS_NOT_FOUND : STATUS_SYSTEM;
        return FAIL(err, status, "cannot open %s: %m", path);
    }
    if (!S_ISREG(facts.st_mode))
        return FAIL(err, STATUS_UNSUPPORTED, "%s is %s, not a regular file", path,
                    S_ISDIR(facts.st_mode) ? "a folder" : "a pipe or device");
    *size = (uint64_t)facts.st_size;
    *fd = opened;
    opened = -1; // NOLINT(clang-analyzer-deadcode.DeadStores): disarms the guard.
    return STATUS_OK;
}

enum status file_read_at(int fd, void *to, size_t size, uint64_t offset, struct error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(fd, (char *)to + done, size - done, (off_t)(offset + done));
        if (got > 0)
            done += (size_t)got;
        else if (got == 0)
            return FAIL(err, STATUS_MALFORMED, "the file ends at byte %" PRIu64, offset + done);
        else if (errno != EINTR)
            return FAIL(err, STATUS_SYSTEM, "cannot read: %m");
    }
    return STATUS_OK;
}

// A negative offset means the file's own position.
static enum status write_all(int fd, struct bytes data, off_t offset, struct error *err)
{
    for (size_t done = 0; done < data.size;) {
        ssize_t put = offset < 0
                          ? write(fd, data.data + done, data.size - done)
                          : pwrite(fd, data.data + done, data.size - done, offset + (off_t)done);
        if (put > 0)
            done += (size_t)put;
        else if (put == 0 || errno != EINTR)
            return FAIL(err, STATUS_SYSTEM, "cannot write: %m");
    }
    return STATUS_OK;
}

enum status file_read_some(int fd, void *to, size_t size, struct error *err, size_t *got)
{
    ssize_t result = TEMP_FAILURE_RETRY(read(fd, to, size));
    if (result < 0)
        return FAIL(err, STATUS_SYSTEM, "cannot read: %m");
    *got = (size_t)result;
    return STATUS_OK;
}

enum status file_write_at(int fd, struct bytes data, uint64_t offset, struct error *err)
{
    return write_all(fd, data, (off_t)offset, err);
}

enum status file_write(int fd, struct bytes data, struct error *err)
{
    return write_all(fd, data, -1, err);
}

enum status file_read_text(const char *path, size_t limit, struct error *err, struct buffer *text)
{
    AUTO_CLOSE int fd = -1;
    uint64_t size;
    TRY(file_open_regular(path, err, &fd, &size));
    if (size > limit)
        return FAIL(err, STATUS_OVER_LIMIT, "%s is over the limit of %zu bytes", path, limit);
    struct bytes content = {buffer_reserve(text, size), size};
    TRY(file_read_at(fd, text->data, size, 0, err));
    if (text_skip_byte_order_mark(&content, err) != STATUS_OK ||
        memchr(content.data, 0, content.size))
        return FAIL(err, STATUS_MALFORMED,
                    "%s is not UTF-8 text; if it is UTF-16, save it as UTF-8", path);
    memmove(text->data, content.data, content.size);
    text->size = content.size;
    return STATUS_OK;
}

enum status file_copy(int from, int to, struct error *err)
{
    struct stat facts;
    if (fstat(from, &facts) != 0)
        return FAIL(err, STATUS_SYSTEM, "cannot copy the file: %m");
    for (off_t done = 0; done < facts.st_size;) {
        ssize_t sent = sendfile(to, from, &done, MIN((size_t)(facts.st_size - done), GIB));
        if (sent == 0)
            return FAIL(err, STATUS_SYSTEM, "the file shrank while it was being copied");
        if (sent < 0 && errno != EINTR)
            return FAIL(err, STATUS_SYSTEM, "cannot copy the file: %m");
    }
    return STATUS_OK;
}

enum status file_map(int fd, struct error *err, struct bytes *mapping)
{
    struct stat facts;
    if (fstat(fd, &facts) != 0)
        return FAIL(err, STATUS_SYSTEM, "cannot map the file: %m");
    size_t size = (size_t)facts.st_size;
    void *start = size == 0 ? NULL : mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    if (start == MAP_FAILED)
        return FAIL(err, STATUS_SYSTEM, "cannot map the file: %m");
    *mapping = (struct bytes){start, size};
    return STATUS_OK;
}

void file_unmap(struct bytes *mapping)
{
    if (mapping->data)
        munmap((void *)mapping->data, mapping->size);
    *mapping = (struct bytes){0};
}

enum status file_make_folders(const char *path, mode_t mode, struct error *err)
{
    AUTO_FREE char *partial = memory_printf("%s/", path);
    for (char *slash = strchr(partial + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(partial, mode) != 0 && errno != EEXIST)
            return FAIL(err, STATUS_SYSTEM, "cannot create the folder %s: %m", partial);
        *slash = '/';
    }
    return STATUS_OK;
}

char *file_nearest_existing(const char *path)
{
    char *nearest = memory_copy_text(path);
    for (char *slash; access(nearest, F_OK) != 0 && (slash = strrchr(nearest + 1, '/'));)
        *slash = '\0';
    if (access(nearest, F_OK) != 0)
        nearest[1] = '\0';
    return nearest;
}

enum status file_check_writable(const char *folder, struct error *err)
{
    AUTO_FREE char *nearest = file_nearest_existing(folder);
    AUTO_FREE char *inside = memory_printf("%s/.", nearest);
    return access(inside, W_OK | X_OK) == 0 ? STATUS_OK
                                            : FAIL(err, STATUS_SYSTEM, "%s: %m", nearest);
}

enum status file_open_scratch(struct error *err, int *fd)
{
    // Not /tmp, which is often memory.
    const char *setting = getenv("TMPDIR");
    const char *folder = setting && *setting ? setting : "/var/tmp";
    AUTO_FREE char *path = memory_printf("%s/symd-XXXXXX", folder);
    *fd = mkostemp(path, O_CLOEXEC);
    if (*fd < 0)
        return FAIL(err, STATUS_SYSTEM,
                    "cannot create a scratch file in %s: %m; set TMPDIR to another folder", folder);
    unlink(path);
    return STATUS_OK;
}

enum status tempfile_open(const char *folder, struct error *err, struct tempfile *file)
{
    // mkostemp() would ignore the umask, and the final file is the user's to share.
    static atomic_uint serial;
    char *path = memory_printf("%s/.symd-%d-%u-%" PRIx64 ".tmp", folder, (int)getpid(),
                               atomic_fetch_add(&serial, 1), (uint64_t)monotonic_now());
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (fd < 0) {
        error_set(err, "cannot create a file in %s: %m", folder);
        free(path);
        return STATUS_SYSTEM;
    }
    *file = (struct tempfile){fd, path};
    return STATUS_OK;
}

enum status tempfile_commit(struct tempfile *file, const char *path, struct error *err)
{
    if (rename(file->path, path) != 0)
        return FAIL(err, STATUS_SYSTEM, "cannot create %s: %m", path);
    free(file->path);
    file_close(&file->fd);
    *file = TEMPFILE_NONE;
    return STATUS_OK;
}

enum status tempfile_publish(struct tempfile *file, const char *path, struct error *err)
{
    // If the file has gone, so has its tree, which someone meant to be rid of.
    if (access(file->path, F_OK) != 0)
        return FAIL(err, STATUS_SYSTEM, "cannot create %s: %m", path);
    AUTO_FREE char *copy = memory_copy_text(path);
    TRY(file_make_folders(dirname(copy), 0777, err));
    return tempfile_commit(file, path, err);
}

void tempfile_discard(struct tempfile *file)
{
    if (file->path)
        unlink(file->path);
    free(file->path);
    file_close(&file->fd);
    *file = TEMPFILE_NONE;
}
