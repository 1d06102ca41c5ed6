#include "trace/etl/log.h"

#include "base/cursor.h"
#include "base/deadline.h"
#include "base/file.h"
#include "trace/etl/header.h"

#include <inttypes.h>

#define FILETIME_UNIT 100 // Nanoseconds.
#define DAY (24 * HOUR)
#define LONGEST_TRACE (3650 * DAY)

// Real traces have events seconds past the end that they declare, and clocks get set.
#define TIME_SLACK (7 * DAY)
#define BOOT_TIME_SLACK (10 * MINUTE)

#define MODE_CIRCULAR 0x0002
#define MODE_NEW_FILE 0x0008
#define MODE_IN_MEMORY 0x0400

#define SLOWEST_CLOCK 1000
#define FASTEST_CLOCK (100 * (uint64_t)SECOND)

enum clock_kind {
    CLOCK_COUNTER = 1,
    CLOCK_SYSTEM_TIME = 2,
    CLOCK_CYCLES = 3,
};

// The log header ends with two names of any length, so the prefix may not hold all of it.
static bool read_first_header(struct bytes prefix, struct etl_header *header)
{
    if (prefix.size < ETL_BUFFER_HEADER_SIZE + 32)
        return false;
    const uint8_t *event = prefix.data + ETL_BUFFER_HEADER_SIZE;
    uint32_t buffer_size = load_u32(prefix.data);
    return (event[2] == 1 || event[2] == 2) && buffer_size > ETL_BUFFER_HEADER_SIZE &&
           etl_header_read((struct bytes){event, buffer_size - ETL_BUFFER_HEADER_SIZE}, header) &&
           header->origin == ETL_BY_GROUP && header->group == 0 && header->code == 0;
}

bool etl_log_recognise(struct bytes prefix)
{
    struct etl_header header;
    return read_first_header(prefix, &header);
}

static void read_fields(struct cursor *c, unsigned pointer_size, struct etl_log *log)
{
    log->buffer_size = cursor_u32(c);
    cursor_skip(c, 4); // Versions.
    log->os_build = cursor_u32(c);
    log->cpu_count = cursor_u32(c);
    log->end_filetime = cursor_u64(c);
    cursor_skip(c, 8); // Timer resolution and size limit.
    uint32_t mode = cursor_u32(c);
    uint32_t buffers_written = cursor_u32(c);
    cursor_skip(c, 8); // Start buffers and pointer size.
    log->events_lost = cursor_u32(c);
    uint64_t megahertz = cursor_u32(c);
    cursor_skip(c, 2 * pointer_size + 176); // Two pointers and the time zone.
    log->boot_filetime = cursor_u64(c);
    log->clock.frequency = log->counter_frequency = cursor_u64(c);
    log->start_filetime = cursor_u64(c);
    log->clock.kind = cursor_u32(c);
    log->buffers_lost = cursor_u32(c);

    if (log->clock.kind == CLOCK_SYSTEM_TIME)
        log->clock.frequency = SECOND / FILETIME_UNIT;
    else if (log->clock.kind == CLOCK_CYCLES)
        log->clock.frequency = megahertz * 1000000;
    log->is_circular = mode & (MODE_CIRCULAR | MODE_IN_MEMORY);
    // A log that goes on in new files counts the buffers of them all.
    log->buffers_written = mode & MODE_NEW_FILE ? 0 : buffers_written;
}

enum status etl_log_open(const struct trace_file *file, struct error *err, struct etl_log *log)
{
    uint8_t bytes[ETL_LOG_PREFIX];
    struct bytes prefix = {bytes, MIN(sizeof(bytes), file->size)};
    TRY(file_read_at(file->fd, bytes, prefix.size, 0, err));
    struct etl_header header;
    if (!read_first_header(prefix, &header))
        return FAIL(err, STATUS_MALFORMED, "%s does not start with a log header", file->name);

    *log = (struct etl_log){.file = file, .start_ticks = header.ticks};
    prefix.size = MIN(prefix.size, ETL_BUFFER_HEADER_SIZE + (size_t)header.size);
    struct cursor fields = cursor_over(prefix);
    cursor_skip(&fields, ETL_BUFFER_HEADER_SIZE + header.payload_at);
    read_fields(&fields, header.pointer_size, log);
    if (fields.overrun)
        return FAIL(err, STATUS_MALFORMED, "%s is cut short inside its log header", file->name);
    if (log->clock.kind > CLOCK_CYCLES || log->clock.frequency < SLOWEST_CLOCK ||
        log->clock.frequency > FASTEST_CLOCK)
        return FAIL(err, STATUS_MALFORMED,
                    "%s has a damaged log header: a clock of kind %" PRIu32 " at %" PRIu64 " Hz",
                    file->name, log->clock.kind, log->clock.frequency);
    log->clock.scale =
        (uint64_t)(((__uint128_t)SECOND << ETL_CLOCK_SCALE_BITS) / log->clock.frequency) + 1;
    return STATUS_OK;
}

static int64_t filetime_span(uint64_t from, uint64_t to)
{
    int64_t limit = LONGEST_TRACE / FILETIME_UNIT;
    int64_t span = (int64_t)(to - from);
    return MIN(MAX(span, -limit), limit) * FILETIME_UNIT;
}

static bool same_boot(const struct etl_log *left, const struct etl_log *right)
{
    if (left->clock.kind == CLOCK_COUNTER && right->clock.kind == CLOCK_COUNTER &&
        left->clock.frequency != right->clock.frequency)
        return false;
    int64_t apart = filetime_span(left->boot_filetime, right->boot_filetime);
    return left->boot_filetime == 0 || right->boot_filetime == 0 ||
           (apart > -BOOT_TIME_SLACK && apart < BOOT_TIME_SLACK);
}

static void place_on_time_line(struct etl_log *log, const struct etl_log *first)
{
    // Logs on one clock share their origin, so that events of the same tick get the same time.
    if (log->clock.kind == first->clock.kind && log->clock.frequency == first->clock.frequency) {
        log->clock.origin_ticks = first->start_ticks;
    } else {
        log->clock.origin_ticks = log->start_ticks;
        log->clock.origin_time = filetime_span(first->start_filetime, log->start_filetime);
    }
    int64_t start = MAX(etl_clock_time(&log->clock, log->start_ticks), -LONGEST_TRACE);
    bool has_end = log->end_filetime > log->start_filetime;
    log->earliest_time = start - TIME_SLACK;
    log->latest_time =
        start + TIME_SLACK +
        (has_end ? filetime_span(log->start_filetime, log->end_filetime) : LONGEST_TRACE);
}

enum status etl_logs_align(struct etl_log *logs, size_t count, struct error *err)
{
    const struct etl_log *first = &logs[0];
    for (size_t i = 1; i < count; i++) {
        if (!same_boot(&logs[0], &logs[i]))
            return FAIL(err, STATUS_MISMATCHED,
                        "%s and %s were recorded on different machines or boots, so they cannot "
                        "be merged; translate each on its own, unzipping them first if need be",
                        logs[0].file->name, logs[i].file->name);
        if (logs[i].start_filetime < first->start_filetime)
            first = &logs[i];
    }
    for (size_t i = 0; i < count; i++)
        place_on_time_line(&logs[i], first);
    return STATUS_OK;
}

void etl_log_delay(struct etl_log *log, int64_t amount)
{
    log->clock.origin_time += amount;
    log->earliest_time += amount;
    log->latest_time += amount;
}
