#include "trace/etl/directory.h"

#include "base/file.h"
#include "base/map.h"
#include "trace/etl/header.h"
#include "trace/etl/xpress.h"

#define FLAGS_OF_LOSS 0x06 // Events, and buffers.
#define FLAG_WIDE_CPU 0x20
#define FLAG_COMPRESSED 0x40
#define FLAG_LIMIT 0x100
#define TYPE_LIMIT 16

// A header, and enough after it to expand the first event's time from.
#define PROBE_SIZE (ETL_BUFFER_HEADER_SIZE + 56)
#define SEARCH_CHUNK (256 * KIB)

struct scan {
    const struct etl_log *log;
    uint16_t log_number;
    struct trace_facts *facts;
    etl_directory *directory;
    struct map newest_of_cpu; // One more than its place in the directory.
    uint64_t buffers_seen;
};

static bool read_buffer_header(const uint8_t *header, struct etl_buffer *buffer)
{
    unsigned flags = load_u16(header + 52);
    *buffer = (struct etl_buffer){
        .stored_size = load_u32(header),
        .used_size = load_u32(header + 48),
        .cpu = flags & FLAG_WIDE_CPU ? load_u16(header + 40) : header[40],
        .compressed = flags & FLAG_COMPRESSED,
    };
    uint32_t room = buffer->compressed ? ETL_LARGEST_BUFFER : buffer->stored_size;
    return buffer->stored_size >= ETL_BUFFER_HEADER_SIZE &&
           buffer->stored_size <= ETL_LARGEST_BUFFER &&
           buffer->used_size >= ETL_BUFFER_HEADER_SIZE && buffer->used_size <= room &&
           flags < FLAG_LIMIT && load_u16(header + 54) < TYPE_LIMIT;
}

// `probe` has PROBE_SIZE bytes and the decompressor's slack.
static enum etl_peek peek_first_event(const struct etl_log *log, const uint8_t *probe,
                                      struct etl_buffer *buffer)
{
    const uint8_t *event = probe + ETL_BUFFER_HEADER_SIZE;
    uint8_t expanded[ETL_TIME_PREFIX + XPRESS_SLACK] = {0};
    if (buffer->compressed) {
        struct bytes packed = {event,
                               MIN(buffer->stored_size, PROBE_SIZE) - ETL_BUFFER_HEADER_SIZE};
        if (!xpress_expand(packed, expanded,
                           MIN(buffer->used_size - ETL_BUFFER_HEADER_SIZE, ETL_TIME_PREFIX)))
            return ETL_NOT_AN_EVENT;
        event = expanded;
    }
    uint64_t ticks;
    enum etl_peek peek = etl_header_peek(event, &ticks);
    if (peek != ETL_TIMED_EVENT)
        return peek;
    buffer->first_time = etl_clock_time(&log->clock, ticks);
    return etl_log_covers(log, buffer->first_time) ? peek : ETL_UNTIMED_EVENT;
}

static void add_buffer(struct scan *scan, const uint8_t *probe, struct etl_buffer buffer)
{
    scan->buffers_seen++;
    scan->facts->has_loss_marks |= (load_u16(probe + 52) & FLAGS_OF_LOSS) != 0;
    if (buffer.used_size == ETL_BUFFER_HEADER_SIZE)
        return;
    if (peek_first_event(scan->log, probe, &buffer) != ETL_TIMED_EVENT) {
        // It cannot be older than the one before it, and taking a buffer up early does no harm.
        uint32_t before = map_get(&scan->newest_of_cpu, buffer.cpu);
        buffer.first_time = before ? scan->directory->items[before - 1].first_time : 0;
    }
    buffer.log = scan->log_number;
    VECTOR_PUSH(scan->directory, buffer);
    map_put(&scan->newest_of_cpu, buffer.cpu, (uint32_t)scan->directory->count);
}

struct gap {
    uint64_t end; // The next buffer, or the end of the file.
    bool is_blank;
};

// Buffers have no magic number, so after damage we look for a header followed by a timely event.
static enum status search_for_buffer(const struct etl_log *log, uint64_t from, uint64_t gap_start,
                                     struct error *err, struct gap *gap)
{
    const struct trace_file *file = log->file;
    AUTO_FREE uint8_t *chunk = memory_zeroed(1, SEARCH_CHUNK + PROBE_SIZE + XPRESS_SLACK);
    *gap = (struct gap){.end = file->size, .is_blank = true};
    for (uint64_t start = from; start < file->size; start += SEARCH_CHUNK) {
        size_t size = MIN(SEARCH_CHUNK + PROBE_SIZE, file->size - start);
        TRY(file_read_at(file->fd, chunk, size, start, err));
        for (size_t i = 0; i < MIN(size, SEARCH_CHUNK); i++) {
            struct etl_buffer buffer;
            if (size - i > ETL_BUFFER_HEADER_SIZE && read_buffer_header(chunk + i, &buffer) &&
                buffer.stored_size <= file->size - (start + i) &&
                peek_first_event(log, chunk + i, &buffer) == ETL_TIMED_EVENT) {
                *gap = (struct gap){.end = start + i};
                return STATUS_OK;
            }
            gap->is_blank &= chunk[i] == 0 || start + i < gap_start;
        }
    }
    return STATUS_OK;
}

static void count_gap(struct scan *scan, uint64_t start, struct gap gap, bool runs_past_end)
{
    if (gap.is_blank && !runs_past_end)
        return; // Room that was set aside for the log and never used.
    uint64_t size = gap.end - MIN(start, gap.end);
    uint64_t buffers = MAX(size / MAX(scan->log->buffer_size, KIB), 1);
    scan->facts->damaged_buffers += buffers;
    scan->buffers_seen += buffers;
    if (runs_past_end && gap.end == scan->log->file->size)
        scan->facts->cut_bytes += size;
}

// Buffers are overwritten in the order in which they filled. So once the first of those that are
// left had filled, which is when its successor starts, nothing is missing. Nor is anything once
// every processor's oldest buffer has started.
static int64_t time_of_completeness(const struct scan *scan)
{
    SCOPED(map_deinit) struct map earliest_of_cpu = {0};
    int64_t first = INT64_MAX;
    for (uint32_t i = 0; i < scan->directory->count; i++) {
        const struct etl_buffer *buffer = &scan->directory->items[i];
        if (buffer->log != scan->log_number || buffer->offset == 0)
            continue;
        uint32_t earliest = map_get_or_put(&earliest_of_cpu, buffer->cpu, i + 1);
        int64_t other_time = scan->directory->items[earliest - 1].first_time;
        if (earliest != i + 1)
            first = MIN(first, MAX(other_time, buffer->first_time));
        if (buffer->first_time < other_time)
            map_put(&earliest_of_cpu, buffer->cpu, i + 1);
    }
    int64_t all_started = 0;
    for (size_t slot = 0; slot < earliest_of_cpu.capacity; slot++) {
        uint32_t earliest = earliest_of_cpu.slots[slot].value;
        if (earliest != 0)
            all_started = MAX(all_started, scan->directory->items[earliest - 1].first_time);
    }
    return MIN(first, all_started);
}

static void count_absent_buffers(const struct scan *scan)
{
    struct trace_facts *facts = scan->facts;
    if (scan->buffers_seen >= scan->log->buffers_written)
        return;
    uint64_t absent = scan->log->buffers_written - scan->buffers_seen;
    if (scan->log->is_circular) {
        int64_t complete_from = time_of_completeness(scan);
        facts->overwritten_buffers += absent;
        facts->complete_from = MAX(facts->complete_from, complete_from);
    } else {
        facts->missing_buffers += absent;
    }
}

static enum status scan_log(struct scan *scan, struct error *err)
{
    const struct trace_file *file = scan->log->file;
    // A wrong size can leap over good buffers, so a search starts inside the last one accepted.
    uint64_t search_from = 1;
    for (uint64_t at = 0; at < file->size;) {
        uint8_t probe[PROBE_SIZE + XPRESS_SLACK] = {0};
        uint64_t left = file->size - at;
        TRY(file_read_at(file->fd, probe, MIN(PROBE_SIZE, left), at, err));
        struct etl_buffer buffer;
        bool sound = read_buffer_header(probe, &buffer);
        if (sound && buffer.stored_size <= left) {
            buffer.offset = at;
            add_buffer(scan, probe, buffer);
            search_from = at + (buffer.compressed ? ETL_BUFFER_HEADER_SIZE : buffer.used_size);
            at += buffer.stored_size;
        } else {
            struct gap gap;
            TRY(search_for_buffer(scan->log, search_from, at, err, &gap));
            count_gap(scan, at, gap, sound || left < ETL_BUFFER_HEADER_SIZE);
            at = gap.end;
        }
    }
    count_absent_buffers(scan);
    return STATUS_OK;
}

static int by_first_time(const void *left_item, const void *right_item)
{
    const struct etl_buffer *left = left_item, *right = right_item;
    return COMPARE(left->first_time, right->first_time)
               ?: COMPARE(left->log, right->log) ?: COMPARE(left->offset, right->offset);
}

enum status etl_directory_read(const struct etl_log *logs, size_t log_count,
                               struct trace_facts *facts, struct error *err,
                               etl_directory *directory)
{
    for (size_t i = 0; i < log_count; i++) {
        struct scan scan = {
            .log = &logs[i], .log_number = (uint16_t)i, .facts = facts, .directory = directory};
        enum status status = scan_log(&scan, err);
        map_deinit(&scan.newest_of_cpu);
        if (status != STATUS_OK) {
            error_prefix(err, "%s", logs[i].file->name);
            return status;
        }
    }
    VECTOR_SORT(directory, by_first_time);
    return STATUS_OK;
}
