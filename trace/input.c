#include "trace/input.h"

#include "base/file.h"
#include "base/text.h"
#include "trace/archive.h"
#include "trace/companions.h"
#include "trace/gzip.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define WHAT_IS_READ                                                                               \
    "symd reads .etl files, perf.data, 'perf script' text and folded stacks, and zips that hold "  \
    "them, such as .etl.zip and .vspx"

void trace_input_deinit(struct trace_input *input)
{
    VECTOR_FOR (file, &input->files)
        trace_file_close(file);
    VECTOR_FREE(&input->files);
    VECTOR_FREE(&input->skipped);
    VECTOR_FREE(&input->companions);
    VECTOR_FREE(&input->companion_stores);
    arena_deinit(&input->arena);
}

void trace_file_close(struct trace_file *file)
{
    file_close(&file->fd);
}

void trace_file_replace(struct trace_file *file, int *fd, uint64_t size)
{
    trace_file_close(file);
    *file = (struct trace_file){.name = file->name, .fd = *fd, .size = size};
    *fd = -1;
}

enum status trace_file_open(const char *path, struct error *err, struct trace_file *file)
{
    bool is_standard = strcmp(path, "-") == 0;
    *file = (struct trace_file){.name = is_standard ? "standard input" : path};
    // A named pipe that nothing writes to is not waited for: it reads as empty.
    file->fd = is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                           : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat facts;
    if (file->fd < 0 || fstat(file->fd, &facts) != 0)
        return FAIL(err, STATUS_SYSTEM, "cannot open %s: %m", file->name);
    if (!is_standard && !S_ISREG(facts.st_mode) && !S_ISFIFO(facts.st_mode))
        return FAIL(err, STATUS_UNSUPPORTED, "%s is %s, not a file or a pipe", path,
                    S_ISDIR(facts.st_mode) ? "a folder" : "a device");
    if (!is_standard && fcntl(file->fd, F_SETFL, 0) != 0)
        return FAIL(err, STATUS_SYSTEM, "cannot open %s: %m", path);
    file->is_stream = !S_ISREG(facts.st_mode) || lseek(file->fd, 0, SEEK_CUR) != 0;
    file->size = file->is_stream ? 0 : (uint64_t)facts.st_size;
    return STATUS_OK;
}

static enum status read_prefix(const struct trace_file *file, struct error *err,
                               struct buffer *prefix)
{
    prefix->size = 0;
    uint8_t *to = buffer_reserve(prefix, TRACE_FORMAT_PREFIX);
    if (!file->is_stream) {
        prefix->size = MIN(file->size, TRACE_FORMAT_PREFIX);
        return file_read_at(file->fd, to, prefix->size, 0, err);
    }
    for (size_t got = 1; got > 0 && prefix->size < TRACE_FORMAT_PREFIX; prefix->size += got)
        TRY(file_read_some(file->fd, to + prefix->size, TRACE_FORMAT_PREFIX - prefix->size, err,
                           &got));
    return STATUS_OK;
}

// Takes over the file's descriptor.
static enum status add_file(struct trace_input *input, struct trace_file *file,
                            enum trace_format format, struct error *err)
{
    if (input->files.count == MOST_TRACE_FILES)
        return FAIL(err, STATUS_OVER_LIMIT, "%s: more than the limit of %d trace files", file->name,
                    MOST_TRACE_FILES);
    if (input->files.count > 0 && format != input->format)
        return FAIL(err, STATUS_UNSUPPORTED,
                    "%s is %s, but %s is %s; translate each kind by itself", file->name,
                    trace_format_name(format), input->files.items[0].name,
                    trace_format_name(input->format));
    input->format = format;
    file->name = arena_text(&input->arena, bytes_of(file->name));
    VECTOR_PUSH(&input->files, *file);
    file->fd = -1;
    return STATUS_OK;
}

enum status trace_input_add_file(struct trace_input *input, const char *name, int *fd,
                                 uint64_t size, struct error *err)
{
    SCOPED(trace_file_close) struct trace_file file = {.name = name, .fd = -1};
    trace_file_replace(&file, fd, size);
    SCOPED(buffer_deinit) struct buffer prefix = {0};
    TRY(read_prefix(&file, err, &prefix));
    return add_file(input, &file, trace_format_of(buffer_bytes(&prefix)), err);
}

static enum status add_archive(struct trace_input *input, struct trace_file *file,
                               const struct trace_observer *observer, struct error *err)
{
    size_t files_before = input->files.count, skipped_before = input->skipped.count;
    TRY(trace_archive_read(input, file->name, &file->fd, observer, err));
    if (input->files.count > files_before)
        return STATUS_OK;
    if (input->skipped.count > skipped_before)
        return FAIL(err, STATUS_UNSUPPORTED, "%s; " WHAT_IS_READ,
                    input->skipped.items[skipped_before]);
    return FAIL(
        err, STATUS_UNSUPPORTED,
        "%s is not a trace: it is a zip with no .etl file or other trace in it; " WHAT_IS_READ,
        file->name);
}

// Copies a pipe, of which `prefix` has been read, for the formats that are read out of order.
static enum status make_regular(struct trace_file *file, struct bytes prefix, struct error *err)
{
    AUTO_CLOSE int fd = -1;
    TRY(file_open_scratch(err, &fd));
    AUTO_FREE uint8_t *chunk = NEW_ARRAY(uint8_t, TRACE_FORMAT_PREFIX);
    uint64_t size = 0;
    for (struct bytes part = prefix; part.size > 0; part.data = chunk) {
        TRY(file_write(fd, part, err));
        size += part.size;
        TRY(file_read_some(file->fd, chunk, TRACE_FORMAT_PREFIX, err, &part.size));
    }
    trace_file_replace(file, &fd, size);
    return STATUS_OK;
}

static enum status refuse(const char *name, struct bytes prefix, struct error *err)
{
    if (text_skip_byte_order_mark(&prefix, err) == STATUS_OK)
        return FAIL(err, STATUS_UNSUPPORTED, "%s is not a trace%s; " WHAT_IS_READ, name,
                    prefix.size == 0 ? ": it is empty" : "");
    error_prefix(err, "%s", name);
    return STATUS_UNSUPPORTED;
}

static enum status add_by_content(struct trace_input *input, struct trace_file *file,
                                  const struct trace_observer *observer, struct error *err)
{
    SCOPED(buffer_deinit) struct buffer start = {0};
    TRY(read_prefix(file, err, &start));
    if (trace_is_gzip(buffer_bytes(&start))) {
        if (file->is_stream)
            TRY(make_regular(file, buffer_bytes(&start), err));
        TRY(trace_gunzip(file, observer, err));
        TRY(read_prefix(file, err, &start));
    }
    struct bytes prefix = buffer_bytes(&start);
    enum trace_format format = trace_format_of(prefix);
    if (format == FORMAT_NONE && !bytes_start_with(prefix, bytes_of("PK")))
        return refuse(file->name, prefix, err);
    if (file->is_stream && trace_format_is_text(format))
        file->head =
            (struct bytes){(const uint8_t *)arena_text(&input->arena, prefix), prefix.size};
    else if (file->is_stream)
        TRY(make_regular(file, prefix, err));
    return format == FORMAT_NONE ? add_archive(input, file, observer, err)
                                 : add_file(input, file, format, err);
}

enum status trace_input_add(struct trace_input *input, const char *path,
                            const struct trace_observer *observer, struct error *err)
{
    SCOPED(trace_file_close) struct trace_file file;
    enum status status = trace_file_open(path, err, &file);
    if (status == STATUS_UNSUPPORTED) {
        struct error cause = *err;
        return FAIL(err, status, "%s, so it is not a trace; " WHAT_IS_READ, cause.message);
    }
    TRY(status);
    bool has_folder = !file.is_stream && strcmp(path, "-") != 0;
    TRY(add_by_content(input, &file, observer, err));
    if (has_folder)
        companions_add_neighbours(input, path);
    return STATUS_OK;
}
