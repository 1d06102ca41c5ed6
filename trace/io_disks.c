// How busy each disk was.
#include "base/deadline.h"
#include "trace/io_requests.h"

// A stretch goes on across idle time while that stays under a twentieth of it, plus this.
#define IDLE_ALLOWANCE MILLISECOND
#define IDLE_SHARE 20
#define LONGEST_GAP (50 * MILLISECOND)

static void add_busy_span(struct disk_use *disk, struct io_stretch *stretch, struct span span)
{
    if (stretch->busy > 0)
        span.to = MIN(span.to, stretch->span.from);
    if (span.to <= span.from)
        return;
    int64_t length = stretch->span.to - span.from;
    int64_t busy = stretch->busy + span_length(span);
    if (stretch->busy > 0 && stretch->span.from - span.to <= LONGEST_GAP &&
        length - busy <= length / IDLE_SHARE + IDLE_ALLOWANCE)
        *stretch = (struct io_stretch){{span.from, stretch->span.to}, busy};
    else
        *stretch = (struct io_stretch){span, span_length(span)};
    disk->busy += span_length(span);
    if (stretch->busy > disk->longest.busy)
        disk->longest = *stretch;
}

// From the last completion back, a request can only add time before all that has been counted.
static void find_stretches(struct analysis *analysis, struct io_facts *facts,
                           const struct map *places)
{
    struct io *io = &analysis->trace->io;
    AUTO_FREE struct io_stretch *stretches = NEW_ARRAY(struct io_stretch, facts->disks.count);
    for (uint64_t left = io->completions.count; left > 0; left--) {
        uint32_t number = *(const uint32_t *)spill_read(&io->completions, left - 1);
        const struct io_record *record = spill_read(&io->tables[IO_DISK].records, number);
        uint32_t place = map_get(places, record->disk);
        if (place != 0 && io_takes(analysis, record))
            add_busy_span(&facts->disks.items[place - 1], &stretches[place - 1],
                          span_overlap(record->span, analysis->range));
    }
}

static void find_main_users(struct analysis *analysis, struct io_facts *facts,
                            const struct map *places)
{
    struct spill *records = &analysis->trace->io.tables[IO_DISK].records;
    SCOPED(map_deinit) struct map numbers = {0};
    AUTO_VECTOR VECTOR(int64_t) users = {0};
    AUTO_FREE int64_t *most = NEW_ARRAY(int64_t, facts->disks.count);
    for (uint64_t at = 0; at < records->count; at++) {
        const struct io_record *record = spill_read(records, at);
        uint32_t place = map_get(places, record->disk);
        if (place == 0 || record->state != IO_FINISHED)
            continue;
        struct disk_use *disk = &facts->disks.items[place - 1];
        if (span_length(span_overlap(record->span, disk->longest.span)) == 0 ||
            !io_takes(analysis, record))
            continue;
        struct io_request request = io_request_of(analysis, facts, record);
        uint64_t key = map_mix(map_pair(request.process, request.file)) + place;
        uint32_t number = map_get_or_put(&numbers, key, (uint32_t)users.count + 1);
        VECTOR_PAD_TO(&users, number);
        int64_t *service = &users.items[number - 1];
        *service += span_length(span_overlap(io_service_span(&request), disk->longest.span));
        if (*service > most[place - 1]) {
            most[place - 1] = *service;
            disk->process = request.process;
            disk->file = request.file;
        }
    }
}

void io_measure_disks(struct analysis *analysis, struct io_facts *facts)
{
    const io_groups *groups = &facts->layers[IO_DISK].groups[IO_BY_DISK];
    SCOPED(map_deinit) struct map places = {0};
    for (uint32_t place = 0; place < groups->count; place++)
        map_put(&places, groups->items[place].key, place + 1);
    VECTOR_PAD_TO(&facts->disks, groups->count);
    find_stretches(analysis, facts, &places);
    find_main_users(analysis, facts, &places);
}
