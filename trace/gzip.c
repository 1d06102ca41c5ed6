#include "trace/gzip.h"

#include "base/file.h"
#include "trace/trace.h"

#include <isa-l/igzip_lib.h>

#define CHUNK_SIZE (256 * KIB)

struct unpacker {
    struct inflate_state inflater;
    uint8_t packed[CHUNK_SIZE], chunk[CHUNK_SIZE];
};

static enum status unpack(const struct trace_file *file, int to,
                          const struct trace_observer *observer, struct error *err, uint64_t *size)
{
    AUTO_FREE struct unpacker *job = NEW(struct unpacker);
    struct inflate_state *inflater = &job->inflater;
    isal_inflate_init(inflater);
    for (uint64_t offset = 0;;) {
        if (inflater->avail_in == 0) {
            inflater->next_in = job->packed;
            inflater->avail_in = (uint32_t)MIN(CHUNK_SIZE, file->size - offset);
            TRY(file_read_at(file->fd, job->packed, inflater->avail_in, offset, err));
            offset += inflater->avail_in;
            observer->on_progress(observer->context, "Unpacking", offset, file->size);
        }
        uint32_t unread = inflater->avail_in;
        if (inflater->block_state == ISAL_BLOCK_FINISH) {
            if (unread == 0)
                return STATUS_OK;
            isal_inflate_reset(inflater); // Files that were joined are one.
        }
        inflater->crc_flag = ISAL_GZIP;
        inflater->next_out = job->chunk;
        inflater->avail_out = CHUNK_SIZE;
        int result = isal_inflate(inflater);
        struct bytes chunk = {job->chunk, CHUNK_SIZE - inflater->avail_out};
        bool is_stuck = chunk.size == 0 && inflater->avail_in == unread &&
                        inflater->block_state != ISAL_BLOCK_FINISH;
        if (result < 0 || is_stuck)
            return FAIL(err, STATUS_MALFORMED,
                        "%s is a damaged gzip file, or was cut short; copy it again", file->name);
        TRY(file_write(to, chunk, err));
        *size += chunk.size;
    }
}

enum status trace_gunzip(struct trace_file *file, const struct trace_observer *observer,
                         struct error *err)
{
    AUTO_CLOSE int fd = -1;
    uint64_t size = 0;
    TRY(file_open_scratch(err, &fd));
    TRY(unpack(file, fd, observer, err, &size));
    trace_file_replace(file, &fd, size);
    return STATUS_OK;
}
