#include "trace/etl/batch.h"

#include "base/file.h"
#include "trace/etl/xpress.h"

#define UNUSED_SPACE 0xffffffffU

void etl_batch_deinit(struct etl_batch *batch)
{
    VECTOR_FREE(&batch->events);
    buffer_deinit(&batch->content);
}

static void take_event(struct etl_batch *batch, const struct etl_log *log,
                       const struct etl_buffer *buffer, const uint8_t *start,
                       const struct etl_header *header)
{
    batch->event_count++;
    if (header->origin == ETL_BY_NOTHING)
        return;
    int64_t time = etl_clock_time(&log->clock, header->ticks);
    if (UNLIKELY(!etl_log_covers(log, time))) {
        batch->damaged_events++;
        return;
    }
    batch->last_time = MAX(batch->last_time, time);

    uint16_t number = etl_classify(header);
    if (number == 0)
        return;
    const struct etl_kind *kind = etl_kinds[number];
    bool is_wanted = log->wanted & DATA_BIT(kind->data);
    if (header->version < kind->oldest_version || header->version > kind->newest_version ||
        (kind->skipped_version != 0 && header->version == kind->skipped_version)) {
        if (is_wanted)
            unknown_layouts_add(&batch->unknown,
                                (struct unknown_layout){kind->provider->name, kind->code,
                                                        header->version, kind->data, 1});
        return;
    }
    if (kind->data != DATA_STRUCTURE && !kind->is_rundown)
        coverage_add(&batch->coverage[kind->data], (struct coverage){1, {time, time}});
    if (kind->decode && is_wanted)
        VECTOR_PUSH(&batch->events, (struct etl_event){
                                        .time = time,
                                        .payload = start + header->payload_at,
                                        .payload_size = header->size - header->payload_at,
                                        .header_size = header->payload_at,
                                        .cpu = buffer->cpu,
                                        .log = buffer->log,
                                        .kind = number,
                                        .version = (uint8_t)header->version,
                                        .pointer_size = header->pointer_size,
                                        .completes_earlier = kind->completes_earlier,
                                    });
}

// Returns whether the events filled the buffer.
static bool take_events(struct etl_batch *batch, const struct etl_log *log,
                        const struct etl_buffer *buffer, struct bytes content)
{
    for (size_t at = 0; at < content.size;) {
        struct bytes rest = {content.data + at, content.size - at};
        struct etl_header header;
        if (!etl_header_read(rest, &header))
            return at > 0 && rest.size >= 4 && load_u32(rest.data) == UNUSED_SPACE &&
                   memcmp(rest.data, rest.data + 1, rest.size - 1) == 0;
        take_event(batch, log, buffer, rest.data, &header);
        at += roundup(header.size, ETL_EVENT_ALIGNMENT);
    }
    return true;
}

static void forget_events(struct etl_batch *batch)
{
    batch->events.count = 0;
    batch->event_count = batch->damaged_events = 0;
    batch->unknown = (struct unknown_layouts){0};
    batch->last_time = 0;
    memset(batch->coverage, 0, sizeof(batch->coverage));
}

void etl_batch_load(struct etl_batch *batch, const struct etl_log *log,
                    const struct etl_buffer *buffer, struct buffer *scratch)
{
    forget_events(batch);
    size_t size = buffer->used_size - ETL_BUFFER_HEADER_SIZE;
    size_t stored_size = buffer->compressed ? buffer->stored_size - ETL_BUFFER_HEADER_SIZE : size;
    uint8_t *content = buffer_reserve(&batch->content, size + XPRESS_SLACK);
    uint8_t *stored =
        buffer->compressed ? buffer_reserve(scratch, stored_size + XPRESS_SLACK) : content;
    batch->status = file_read_at(log->file->fd, stored, stored_size,
                                 buffer->offset + ETL_BUFFER_HEADER_SIZE, &batch->error);
    if (batch->status != STATUS_OK) {
        error_prefix(&batch->error, "%s", log->file->name);
        return;
    }
    bool expanded =
        !buffer->compressed || xpress_expand((struct bytes){stored, stored_size}, content, size);
    batch->damaged = !expanded || !take_events(batch, log, buffer, (struct bytes){content, size});
    // Matches spread one wrong byte anywhere, so no part of a damaged compressed buffer is trusted.
    if (batch->damaged && buffer->compressed)
        forget_events(batch);
}
