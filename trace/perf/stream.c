#include "trace/perf/stream.h"

#include "base/cursor.h"
#include "base/file.h"

#include <zstd.h>

#define CHUNK_SIZE (256 * KIB)
#define HEADER_SIZE sizeof(struct perf_event_header)

/** Bytes that come in pieces, which need not end where records do. */
struct pieces {
    struct buffer bytes;
    size_t used;
    uint64_t to_skip; // Two kinds of record are followed by data that their size leaves out.
};

struct stream {
    const struct perf_consumer *consumer;
    struct pieces stored, expanded;
    ZSTD_DStream *zstd; // All compressed records are parts of one stream.
    uint64_t position;
    bool is_damaged;
};

static void stream_deinit(struct stream *stream)
{
    buffer_deinit(&stream->stored.bytes);
    buffer_deinit(&stream->expanded.bytes);
    ZSTD_freeDStream(stream->zstd);
}

static uint8_t *make_room(struct pieces *pieces)
{
    pieces->bytes.size -= pieces->used;
    if (pieces->used > 0)
        memmove(pieces->bytes.data, pieces->bytes.data + pieces->used, pieces->bytes.size);
    pieces->used = 0;
    return buffer_reserve(&pieces->bytes, CHUNK_SIZE);
}

static bool is_used_up(const struct pieces *pieces)
{
    return pieces->used == pieces->bytes.size && pieces->to_skip == 0;
}

static bool take_record(struct stream *stream, struct pieces *pieces, struct perf_record *record)
{
    size_t skipped = MIN(pieces->to_skip, pieces->bytes.size - pieces->used);
    pieces->to_skip -= skipped;
    pieces->used += skipped;
    struct cursor c = cursor_over(buffer_bytes(&pieces->bytes));
    cursor_skip(&c, pieces->used);
    record->type = cursor_u32(&c);
    record->misc = cursor_u16(&c);
    uint16_t size = cursor_u16(&c);
    stream->is_damaged |=
        !c.overrun && (size < HEADER_SIZE || record->type == 0 || record->type > UINT8_MAX);
    record->body = cursor_bytes(&c, size - HEADER_SIZE);
    if (c.overrun || stream->is_damaged)
        return false;
    pieces->used += size;
    c = cursor_over(record->body);
    if (record->type == RECORD_TRACING_DATA)
        pieces->to_skip = cursor_u32(&c);
    else if (record->type == RECORD_AUXTRACE)
        pieces->to_skip = cursor_u64(&c);
    return true;
}

static enum status expand(struct stream *stream, const struct perf_record *packed,
                          struct error *err)
{
    const struct perf_consumer *consumer = stream->consumer;
    struct cursor c = cursor_over(packed->body);
    struct bytes data =
        cursor_bytes(&c, packed->type == RECORD_COMPRESSED ? packed->body.size : cursor_u64(&c));
    stream->zstd = stream->zstd ?: ZSTD_createDStream();
    stream->is_damaged |= c.overrun;
    ZSTD_inBuffer in = {data.data, data.size, 0};
    for (bool has_more = in.size > 0; has_more && !stream->is_damaged;) {
        ZSTD_outBuffer out = {make_room(&stream->expanded), CHUNK_SIZE, 0};
        stream->is_damaged = ZSTD_isError(ZSTD_decompressStream(stream->zstd, &out, &in));
        stream->expanded.bytes.size += out.pos;
        for (struct perf_record record; take_record(stream, &stream->expanded, &record);)
            consumer->on_record(consumer->context, &record);
        if (out.pos == out.size)
            TRY(consumer->on_progress(consumer->context, stream->position, err));
        has_more = in.pos < in.size || out.pos == out.size;
    }
    return STATUS_OK;
}

enum status perf_stream_read(const struct trace_file *file, const struct perf_header *header,
                             const struct perf_consumer *consumer, struct error *err,
                             enum perf_ending *ending)
{
    SCOPED(stream_deinit)
    struct stream stream = {.consumer = consumer, .position = header->data_start};
    while (stream.position < header->data_end && !stream.is_damaged) {
        size_t size = MIN(CHUNK_SIZE, header->data_end - stream.position);
        TRY(file_read_at(file->fd, make_room(&stream.stored), size, stream.position, err));
        stream.stored.bytes.size += size;
        stream.position += size;
        for (struct perf_record record; take_record(&stream, &stream.stored, &record);) {
            if (record.type == RECORD_COMPRESSED || record.type == RECORD_COMPRESSED_PADDED)
                TRY(expand(&stream, &record, err));
            else
                consumer->on_record(consumer->context, &record);
        }
        TRY(consumer->on_progress(consumer->context, stream.position, err));
    }
    bool is_whole = is_used_up(&stream.stored) && is_used_up(&stream.expanded);
    *ending = stream.is_damaged ? PERF_ENDS_DAMAGED : is_whole ? PERF_ENDS_WHOLE : PERF_ENDS_CUT;
    return STATUS_OK;
}
