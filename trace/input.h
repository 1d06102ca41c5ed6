// Opens what the user named as a trace: files and pipes, and the archives that hold some.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vector.h"
#include "trace/format.h"

#define MOST_TRACE_FILES 512

struct trace_observer;

/** Only text is left as a stream. Any other trace can be read at any offset. */
struct trace_file {
    const char *name; // For messages.
    int fd;
    uint64_t size; // 0 for a stream.
    bool is_stream;
    struct bytes head; // What has already been taken from the stream.
};

/** "-" is standard input. It borrows the path. Close the file even if this fails. */
MUST_USE enum status trace_file_open(const char *path, struct error *err, struct trace_file *file);
void trace_file_close(struct trace_file *file);

/** Gives it the contents of a regular file. Takes over `*fd`. */
void trace_file_replace(struct trace_file *file, int *fd, uint64_t size);

/** A symbol file that came with the trace. */
struct companion_file {
    const char *path;
    const char *member; // Its name inside the archive at `path`, or NULL.
};

/** A zeroed input is empty. It owns all that it points to. */
struct trace_input {
    struct arena arena;
    enum trace_format format; // Of all the files.
    VECTOR(struct trace_file) files;
    VECTOR(const char *) skipped; // Why each unreadable member of an archive was left out.
    VECTOR(struct companion_file) companions;
    VECTOR(const char *) companion_stores; // Folders laid out as NAME/ID/NAME.
};

void trace_input_deinit(struct trace_input *input);

/** Adds the trace at `path`, or those in it, which are unpacked into scratch files. */
MUST_USE enum status trace_input_add(struct trace_input *input, const char *path,
                                     const struct trace_observer *observer, struct error *err);

/** Takes over `*fd`. For the readers of archives. */
MUST_USE enum status trace_input_add_file(struct trace_input *input, const char *name, int *fd,
                                          uint64_t size, struct error *err);
