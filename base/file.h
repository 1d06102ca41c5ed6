// Files and folders. Every descriptor is opened close-on-exec.
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <sys/types.h>

/** Closes `*fd` unless it is negative, and sets it to -1. */
void file_close(int *fd);

#define AUTO_CLOSE SCOPED(file_close)

/** Opens a regular file to read. A FIFO, device or folder is refused without waiting on it. */
MUST_USE enum status file_open_regular(const char *path, struct error *err, int *fd,
                                       uint64_t *size);

/** Reads exactly `size` bytes. A file that ends early is STATUS_MALFORMED. */
MUST_USE enum status file_read_at(int fd, void *to, size_t size, uint64_t offset,
                                  struct error *err);

/** Waits for up to `size` bytes from a pipe. None is the end. */
MUST_USE enum status file_read_some(int fd, void *to, size_t size, struct error *err, size_t *got);

MUST_USE enum status file_write_at(int fd, struct bytes data, uint64_t offset, struct error *err);
MUST_USE enum status file_write(int fd, struct bytes data, struct error *err);

/** Reads a small UTF-8 file into an empty buffer, without its byte order mark. */
MUST_USE enum status file_read_text(const char *path, size_t limit, struct error *err,
                                    struct buffer *text);

/** Writes all of the regular file `from` to `to`. */
MUST_USE enum status file_copy(int from, int to, struct error *err);

/** Maps a whole file for reading. The mapping outlives the descriptor. */
MUST_USE enum status file_map(int fd, struct error *err, struct bytes *mapping);
void file_unmap(struct bytes *mapping);

/** Creates `path` and its missing parents. */
MUST_USE enum status file_make_folders(const char *path, mode_t mode, struct error *err);

/** The absolute `path`, or else its closest parent that exists. The caller frees it. */
char *file_nearest_existing(const char *path);

/** Whether files may be made in the absolute `folder`, once it is created. It changes nothing. */
MUST_USE enum status file_check_writable(const char *folder, struct error *err);

/** Opens a nameless file in $TMPDIR, or else /var/tmp, which vanishes when it is closed. */
MUST_USE enum status file_open_scratch(struct error *err, int *fd);

/** A file that appears under its final name whole, or not at all. */
struct tempfile {
    int fd;
    char *path;
};

#define TEMPFILE_NONE ((struct tempfile){.fd = -1})

/** Creates an empty file in `folder`, which must be on the file system of the final name. */
MUST_USE enum status tempfile_open(const char *folder, struct error *err, struct tempfile *file);

/** Renames the file to `path` and closes it. To survive a power cut, fsync() it first. */
MUST_USE enum status tempfile_commit(struct tempfile *file, const char *path, struct error *err);

/** Creates the missing folders of `path`, then commits. */
MUST_USE enum status tempfile_publish(struct tempfile *file, const char *path, struct error *err);

/** Removes the file unless it was committed. */
void tempfile_discard(struct tempfile *file);
