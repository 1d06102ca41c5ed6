#include "cli/prefetch/deflater.h"

#include "base/file.h"
#include "base/memory.h"
#include "cli/progress.h"

#include <errno.h>
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

struct stream {
    struct isal_zstream state;
    uint8_t work[ISAL_DEF_LVL2_DEFAULT], chunk[256 * KIB];
    // libzip reads in small pieces, and ISA-L is slow at filling those.
    uint8_t packed[256 * KIB];
    struct bytes unread;
};

struct deflater {
    const char *path;
    uint64_t size, offset;
    struct packing *packing;
    int fd;
    uint32_t crc;
    struct stream *stream; // While it is open.
    zip_error_t error;
};

static zip_int64_t fail(struct deflater *deflater, int code, int cause)
{
    zip_error_set(&deflater->error, code, cause);
    return -1;
}

static zip_int64_t begin(struct deflater *deflater)
{
    struct error ignored;
    uint64_t size;
    if (file_open_regular(deflater->path, &ignored, &deflater->fd, &size) != STATUS_OK)
        return fail(deflater, ZIP_ER_OPEN, errno);
    if (size != deflater->size)
        return fail(deflater, ZIP_ER_CHANGED, 0);
    struct stream *stream = deflater->stream = NEW(struct stream);
    isal_deflate_init(&stream->state);
    stream->state.level = 2;
    stream->state.level_buf = stream->work;
    stream->state.level_buf_size = sizeof(stream->work);
    return 0;
}

static bool refill(struct deflater *deflater)
{
    struct stream *stream = deflater->stream;
    size_t size = MIN(sizeof(stream->chunk), deflater->size - deflater->offset);
    struct error ignored;
    if (file_read_at(deflater->fd, stream->chunk, size, deflater->offset, &ignored) != STATUS_OK)
        return false;
    deflater->crc = crc32_gzip_refl(deflater->crc, stream->chunk, size);
    deflater->offset += size;
    stream->state.next_in = stream->chunk;
    stream->state.avail_in = (uint32_t)size;
    stream->state.end_of_stream = deflater->offset == deflater->size;
    deflater->packing->done += size;
    progress_show_share("Packing", deflater->packing->done, deflater->packing->total);
    return true;
}

static zip_int64_t read_packed(struct deflater *deflater, void *to, size_t room)
{
    struct stream *stream = deflater->stream;
    struct isal_zstream *state = &stream->state;
    while (stream->unread.size == 0 && state->internal_state.state != ZSTATE_END) {
        if (*deflater->packing->stop)
            return fail(deflater, ZIP_ER_READ, EINTR);
        if (state->avail_in == 0 && !state->end_of_stream && !refill(deflater))
            return fail(deflater, ZIP_ER_READ, EIO);
        state->next_out = stream->packed;
        state->avail_out = sizeof(stream->packed);
        if (isal_deflate(state) != COMP_OK)
            return fail(deflater, ZIP_ER_INTERNAL, 0);
        stream->unread = (struct bytes){stream->packed, sizeof(stream->packed) - state->avail_out};
    }
    size_t size = MIN(room, stream->unread.size);
    memcpy(to, stream->unread.data, size);
    stream->unread = (struct bytes){stream->unread.data + size, stream->unread.size - size};
    return (zip_int64_t)size;
}

// libzip asks again after the last read, and takes the checksum from that answer.
static zip_int64_t describe(const struct deflater *deflater, zip_stat_t *facts)
{
    zip_stat_init(facts);
    facts->size = deflater->size;
    facts->comp_method = ZIP_CM_DEFLATE;
    facts->crc = deflater->crc;
    facts->valid = ZIP_STAT_SIZE | ZIP_STAT_COMP_METHOD |
                   (deflater->offset == deflater->size ? ZIP_STAT_CRC : 0);
    return sizeof(*facts);
}

static zip_int64_t end(struct deflater *deflater)
{
    file_close(&deflater->fd);
    free(deflater->stream);
    deflater->stream = NULL;
    return 0;
}

static zip_int64_t serve(void *context, void *data, zip_uint64_t size, zip_source_cmd_t command)
{
    struct deflater *deflater = context;
    switch (command) {
    case ZIP_SOURCE_OPEN:
        return begin(deflater);
    case ZIP_SOURCE_READ:
        return read_packed(deflater, data, size);
    case ZIP_SOURCE_CLOSE:
        return end(deflater);
    case ZIP_SOURCE_STAT:
        return describe(deflater, data);
    case ZIP_SOURCE_ERROR:
        return zip_error_to_data(&deflater->error, data, size);
    case ZIP_SOURCE_FREE:
        end(deflater);
        free(deflater);
        return 0;
    case ZIP_SOURCE_SUPPORTS:
        return ZIP_SOURCE_SUPPORTS_READABLE;
    default:
        return fail(deflater, ZIP_ER_OPNOTSUPP, 0);
    }
}

zip_source_t *deflater_create(zip_t *archive, const char *path, uint64_t size,
                              struct packing *packing)
{
    struct deflater *deflater = NEW(struct deflater);
    *deflater = (struct deflater){.path = path, .size = size, .packing = packing, .fd = -1};
    zip_source_t *source = zip_source_function(archive, serve, deflater);
    if (!source)
        free(deflater);
    return source;
}
