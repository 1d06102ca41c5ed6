#include "trace/io.h"

#include "base/deadline.h"

// 64 KiB pages of records, and 16 MiB of them for each layer.
#define PAGE_SHIFT 10
#define PAGES 256

// How long before a request's own account of its start that may be logged: a tick of the coarsest
// clock.
#define START_SLACK (16 * MILLISECOND)

void io_init(struct io *io)
{
    *io = (struct io){0};
    for (enum io_layer layer = 0; layer < IO_LAYER_COUNT; layer++)
        spill_init(&io->tables[layer].records, sizeof(struct io_record), PAGE_SHIFT, PAGES);
    spill_init(&io->completions, sizeof(uint32_t), PAGE_SHIFT + 4, PAGES / 4);
}

void io_deinit(struct io *io)
{
    for (enum io_layer layer = 0; layer < IO_LAYER_COUNT; layer++) {
        spill_deinit(&io->tables[layer].records);
        map_deinit(&io->tables[layer].open);
    }
    spill_deinit(&io->completions);
    map_deinit(&io->place_of_disk);
    VECTOR_FREE(&io->last_completions);
    file_names_deinit(&io->names);
}

enum status io_check(const struct io *io, struct error *err)
{
    for (enum io_layer layer = 0; layer < IO_LAYER_COUNT; layer++) {
        if (io->tables[layer].records.count > MOST_IO_RECORDS)
            return FAIL(err, STATUS_OVER_LIMIT,
                        "the trace has more than the limit of %d I/O requests", MOST_IO_RECORDS);
        TRY(spill_check(&io->tables[layer].records, err));
    }
    return spill_check(&io->completions, err);
}

void io_add(struct io_table *table, struct samples *samples, int64_t time, struct io_record record)
{
    struct stack_claim claim = {
        .time = time,
        .table = &table->records,
        .record = table->records.count,
        .offset = offsetof(struct io_record, ticket),
    };
    *(struct io_record *)spill_append(&table->records) = record;
    if (record.starter != 0)
        samples_claim_for_thread(samples, record.starter, claim);
}

struct io_record *io_close(struct io_table *table, uint64_t packet)
{
    uint32_t number = map_get(&table->open, packet);
    if (number == 0)
        return NULL;
    map_remove(&table->open, packet);
    struct io_record *record = spill_change(&table->records, number - 1);
    record->state = IO_END_LOST;
    return record;
}

void io_start(struct io_table *table, struct samples *samples, int64_t time, uint64_t packet,
              struct io_record record)
{
    io_close(table, packet);
    record.span = (struct span){time, time};
    record.state = IO_OPEN;
    io_add(table, samples, time, record);
    map_put(&table->open, packet, (uint32_t)table->records.count);
}

// As if the disk served one request at a time, in the order in which they end.
static int64_t take_service_time(struct io *io, uint32_t disk, struct span span)
{
    uint32_t fresh = (uint32_t)io->last_completions.count + 1;
    uint32_t place = map_get_or_put(&io->place_of_disk, disk, fresh);
    if (place == fresh)
        VECTOR_PUSH(&io->last_completions, INT64_MIN);
    int64_t *last = &io->last_completions.items[place - 1];
    int64_t service = span_length(span_overlap(span, (struct span){*last, INT64_MAX}));
    *last = span.to;
    return service;
}

void io_complete_on_disk(struct io *io, uint64_t packet, struct io_record completion)
{
    struct io_table *table = &io->tables[IO_DISK];
    uint32_t number = map_get(&table->open, packet) - 1;
    struct io_record *record = io_close(table, packet);
    // Where events were lost, the packet's last start may be that of an earlier request.
    if (record && record->operation == completion.operation &&
        record->span.from >= completion.span.from - START_SLACK) {
        completion.thread = completion.thread ?: record->thread;
        completion.starter = record->starter;
        completion.ticket = record->ticket;
    } else {
        number = (uint32_t)table->records.count;
        record = spill_append(&table->records);
    }
    completion.service = take_service_time(io, completion.disk, completion.span);
    *record = completion;
    *(uint32_t *)spill_append(&io->completions) = number;
}
