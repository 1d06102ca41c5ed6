#include "trace/input.h"

#include "base/file.h"
#include "trace/archive.h"
#include "trace/companions.h"

#define WHAT_IS_READ "symd reads .etl files and zips that hold them, such as .etl.zip and .vspx"

void trace_input_deinit(struct trace_input *input)
{
    VECTOR_FOR (file, &input->files)
        file_close(&file->fd);
    VECTOR_FREE(&input->files);
    VECTOR_FREE(&input->skipped);
    VECTOR_FREE(&input->companions);
    VECTOR_FREE(&input->companion_stores);
    arena_deinit(&input->arena);
}

static enum status read_prefix(int fd, uint64_t size, struct error *err, struct buffer *prefix)
{
    size_t wanted = MIN(size, TRACE_FORMAT_PREFIX);
    TRY(file_read_at(fd, buffer_reserve(prefix, wanted + 1), wanted, 0, err));
    prefix->size = wanted;
    return STATUS_OK;
}

enum status trace_input_add_file(struct trace_input *input, const char *name, int *fd,
                                 uint64_t size, struct error *err)
{
    if (input->files.count == MOST_TRACE_FILES)
        return FAIL(err, STATUS_OVER_LIMIT, "%s: more than the limit of %d trace files", name,
                    MOST_TRACE_FILES);
    SCOPED(buffer_deinit) struct buffer prefix = {0};
    TRY(read_prefix(*fd, size, err, &prefix));
    enum trace_format format = trace_format_of(buffer_bytes(&prefix));
    if (input->files.count > 0 && format != input->format)
        return FAIL(err, STATUS_UNSUPPORTED,
                    "%s is %s, but %s is %s; translate each kind by itself", name,
                    trace_format_name(format), input->files.items[0].name,
                    trace_format_name(input->format));
    input->format = format;
    VECTOR_PUSH(&input->files,
                (struct trace_file){arena_text(&input->arena, bytes_of(name)), *fd, size});
    *fd = -1;
    return STATUS_OK;
}

static enum status add_archive(struct trace_input *input, const char *path, int *fd,
                               const struct trace_observer *observer, struct error *err)
{
    size_t files_before = input->files.count, skipped_before = input->skipped.count;
    TRY(trace_archive_read(input, path, fd, observer, err));
    if (input->files.count > files_before)
        return STATUS_OK;
    if (input->skipped.count > skipped_before)
        return FAIL(err, STATUS_UNSUPPORTED, "%s; " WHAT_IS_READ,
                    input->skipped.items[skipped_before]);
    return FAIL(err, STATUS_UNSUPPORTED,
                "%s is not a trace: it is a zip with no .etl file in it; " WHAT_IS_READ, path);
}

enum status trace_input_add(struct trace_input *input, const char *path,
                            const struct trace_observer *observer, struct error *err)
{
    AUTO_CLOSE int fd = -1;
    uint64_t size;
    enum status status = file_open_regular(path, err, &fd, &size);
    if (status == STATUS_UNSUPPORTED) {
        struct error cause = *err;
        return FAIL(err, status, "%s, so it is not a trace; " WHAT_IS_READ, cause.message);
    }
    TRY(status);

    SCOPED(buffer_deinit) struct buffer start = {0};
    TRY(read_prefix(fd, size, err, &start));
    struct bytes prefix = buffer_bytes(&start);
    if (trace_format_of(prefix) != FORMAT_NONE)
        TRY(trace_input_add_file(input, path, &fd, size, err));
    else if (bytes_start_with(prefix, bytes_of("PK")))
        TRY(add_archive(input, path, &fd, observer, err));
    else
        return FAIL(err, STATUS_UNSUPPORTED, "%s is not a trace%s; " WHAT_IS_READ, path,
                    size == 0 ? ": it is empty" : "");
    companions_add_neighbours(input, path);
    return STATUS_OK;
}
