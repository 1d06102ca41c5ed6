#include "symd/unpack.h"

#include "base/cursor.h"
#include "base/file.h"
#include "base/memory.h"

#include <inttypes.h>
#include <mspack.h>
#include <zip.h>

#define CABINET_BUFFER_SIZE (64 * KIB)

enum status unpack_check_size(uint64_t size, uint64_t size_limit, struct error *err)
{
    if (size <= size_limit)
        return STATUS_OK;
    return FAIL(err, STATUS_OVER_LIMIT, "the file is over the limit of %" PRIu64 " bytes",
                size_limit);
}

static enum status copy_member(zip_file_t *member, uint64_t size_limit, int to, struct error *err)
{
    AUTO_FREE uint8_t *piece = NEW_ARRAY(uint8_t, 256 * KIB);
    for (uint64_t size = 0;;) {
        zip_int64_t got = zip_fread(member, piece, 256 * KIB);
        if (got < 0)
            return FAIL(err, STATUS_MALFORMED, "cannot unpack it: %s", zip_file_strerror(member));
        if (got == 0)
            return STATUS_OK;
        size += (uint64_t)got;
        TRY(unpack_check_size(size, size_limit, err));
        TRY(file_write(to, (struct bytes){piece, (size_t)got}, err));
    }
}

enum status unpack_zip(const char *name, uint64_t size_limit, struct error *err, int *fd)
{
    zip_t *archive = zip_fdopen(*fd, 0, NULL);
    if (!archive)
        return FAIL(err, STATUS_MALFORMED, "the zip archive is damaged");
    *fd = -1;
    enum status status = file_open_scratch(err, fd);
    zip_file_t *member = zip_fopen(archive, name, 0);
    if (!member) {
        bool missing = zip_error_code_zip(zip_get_error(archive)) == ZIP_ER_NOENT;
        status = FAIL(err, missing ? STATUS_NOT_FOUND : STATUS_UNSUPPORTED, "cannot unpack it: %s",
                      zip_strerror(archive));
    } else {
        if (status == STATUS_OK)
            status = copy_member(member, size_limit, *fd, err);
        zip_fclose(member);
    }
    zip_discard(archive);
    return status;
}

/** libmspack does its I/O through these calls. It reads the mapping and writes the scratch file. */
struct cabinet_io {
    struct mspack_system calls;
    struct bytes cabinet;
    int output;
    struct error *err;
};

struct cabinet_handle {
    struct cabinet_io *io;
    struct cursor input;
};

static struct mspack_file *open_handle(struct mspack_system *calls,
                                       __attribute__((unused)) const char *name,
                                       __attribute__((unused)) int mode)
{
    struct cabinet_handle *handle = NEW(struct cabinet_handle);
    handle->io = CONTAINER_OF(calls, struct cabinet_io, calls);
    handle->input = cursor_over(handle->io->cabinet);
    return (struct mspack_file *)handle;
}

static void close_handle(struct mspack_file *file)
{
    free(file);
}

static int read_handle(struct mspack_file *file, void *to, int size)
{
    struct cursor *input = &((struct cabinet_handle *)file)->input;
    struct bytes got = cursor_bytes(input, MIN((size_t)size, cursor_left(input)));
    memcpy(to, got.data, got.size);
    return (int)got.size;
}

static int write_handle(struct mspack_file *file, void *from, int size)
{
    struct cabinet_io *io = ((struct cabinet_handle *)file)->io;
    struct bytes data = {from, (size_t)size};
    return file_write(io->output, data, io->err) == STATUS_OK ? size : -1;
}

static off_t tell_handle(struct mspack_file *file)
{
    const struct cabinet_handle *handle = (struct cabinet_handle *)file;
    return handle->input.pos - handle->io->cabinet.data;
}

static int seek_handle(struct mspack_file *file, off_t offset, int mode)
{
    struct cabinet_handle *handle = (struct cabinet_handle *)file;
    if (mode != MSPACK_SYS_SEEK_START)
        offset += mode == MSPACK_SYS_SEEK_CUR ? tell_handle(file) : (off_t)handle->io->cabinet.size;
    handle->input = cursor_over(handle->io->cabinet);
    return cursor_skip(&handle->input, (uint64_t)offset) ? 0 : -1;
}

static void ignore_message(__attribute__((unused)) struct mspack_file *file,
                           __attribute__((unused)) const char *format, ...)
{
}

static void *allocate(__attribute__((unused)) struct mspack_system *calls, size_t size)
{
    return memory_zeroed(size, 1);
}

static void copy_bytes(void *from, void *to, size_t size)
{
    memcpy(to, from, size);
}

static enum status extract(struct mscab_decompressor *library, const struct mscabd_cabinet *cabinet,
                           uint64_t size_limit, struct cabinet_io *io)
{
    struct error *err = io->err;
    if (!cabinet || !cabinet->files)
        return FAIL(err, STATUS_MALFORMED, "the cabinet is cut short or damaged in its header");
    if (cabinet->length > io->cabinet.size)
        return FAIL(err, STATUS_MALFORMED, "the cabinet is cut short: it has %zu of %u bytes",
                    io->cabinet.size, cabinet->length);
    if (cabinet->files->next || cabinet->prevname || cabinet->nextname)
        return FAIL(err, STATUS_UNSUPPORTED,
                    "the cabinet holds several files or is one of a set; unpack it first");
    TRY(unpack_check_size(cabinet->files->length, size_limit, err));
    int result = library->extract(library, cabinet->files, "");
    if (result == MSPACK_ERR_WRITE)
        return STATUS_SYSTEM;
    if (result != MSPACK_ERR_OK)
        return FAIL(err, STATUS_MALFORMED, "the cabinet is damaged: its data cannot be unpacked");
    return STATUS_OK;
}

bool unpack_is_cabinet(struct bytes file)
{
    return bytes_start_with(file, bytes_of("MSCF"));
}

enum status unpack_cabinet(struct bytes cabinet, uint64_t size_limit, struct error *err, int *fd,
                           struct buffer *name)
{
    file_close(fd);
    TRY(file_open_scratch(err, fd));
    struct cabinet_io io = {
        .calls = {open_handle, close_handle, read_handle, write_handle, seek_handle, tell_handle,
                  ignore_message, allocate, free, copy_bytes, NULL},
        .cabinet = cabinet,
        .output = *fd,
        .err = err,
    };
    struct mscab_decompressor *library = mspack_create_cab_decompressor(&io.calls);
    library->set_param(library, MSCABD_PARAM_DECOMPBUF, CABINET_BUFFER_SIZE);
    struct mscabd_cabinet *opened = library->open(library, "");
    enum status status = extract(library, opened, size_limit, &io);
    if (status == STATUS_OK)
        buffer_add_text(name, opened->files->filename);
    library->close(library, opened);
    mspack_destroy_cab_decompressor(library);
    return status;
}
