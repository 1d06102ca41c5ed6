#include "trace/switches.h"

#include "base/deadline.h"
#include "base/heap.h"

// 64 KiB pages, 16 MiB in all.
#define ROW_PAGE_SHIFT 11
#define ROW_PAGES 256

// 16 KiB pages, 16 MiB in all. Each processor reads at a place of its own.
#define COMPACT_PAGE_SHIFT 9
#define COMPACT_PAGES 1024

// The switch that begins a batch is what makes the kernel write the one before.
#define BATCH_SLACK MILLISECOND

static void init_rows(struct switches *switches)
{
    spill_init(&switches->rows, sizeof(struct context_switch), ROW_PAGE_SHIFT, ROW_PAGES);
}

void switches_init(struct switches *switches)
{
    *switches = (struct switches){0};
    init_rows(switches);
    spill_init(&switches->compact, sizeof(struct compact_switch), COMPACT_PAGE_SHIFT,
               COMPACT_PAGES);
}

void switches_deinit(struct switches *switches)
{
    spill_deinit(&switches->rows);
    spill_deinit(&switches->compact);
    VECTOR_FREE(&switches->chains);
    VECTOR_FREE(&switches->compact_chains);
}

enum status switches_check(const struct switches *switches, struct error *err)
{
    TRY(spill_check(&switches->compact, err));
    return spill_check(&switches->rows, err);
}

static uint64_t file_bit(uint16_t file)
{
    return UINT64_C(1) << (file % 64);
}

// People pass a merged trace with its sources. The first file to reach a tick gives all of it.
static bool repeats_another_file(struct switch_chain *chain, int64_t time, uint16_t file)
{
    if (chain->files == 0 || chain->file == file || time > chain->time)
        return false;
    chain->files |= file_bit(file);
    return true;
}

// Nothing is known of the time between two captures.
static bool follows_other_file(const struct switch_chain *chain, uint16_t file)
{
    return chain->files != 0 && !(chain->files & file_bit(file));
}

bool switches_add(struct switches *switches, struct context_switch row, uint16_t file)
{
    VECTOR_PAD_TO(&switches->chains, (size_t)row.cpu + 1);
    struct switch_chain *chain = &switches->chains.items[row.cpu];
    if (repeats_another_file(chain, row.time, file))
        return false;
    if (chain->files == 0) {
        row.flags = SWITCH_IS_FIRST;
        chain->first_time = row.time;
    } else if (chain->thread != row.old_thread || follows_other_file(chain, file)) {
        row.flags |= SWITCH_AFTER_HOLE;
    }
    switches->holes += !!(row.flags & SWITCH_AFTER_HOLE);
    *chain =
        (struct switch_chain){chain->first_time, row.time, file_bit(file), row.new_thread, file};
    *(struct context_switch *)spill_append(&switches->rows) = row;
    return true;
}

bool switches_add_batch(struct switches *switches, struct switch_batch batch)
{
    VECTOR_PAD_TO(&switches->compact_chains, (size_t)batch.cpu + 1);
    struct compact_chain *chain = &switches->compact_chains.items[batch.cpu];
    struct compact_switch *first = batch.items;
    if (repeats_another_file(&chain->newest, first->time, batch.file))
        return true;
    if (chain->last != 0) {
        if (first->time < chain->newest.time)
            return false;
        first->follows_silence = first->time > chain->written + BATCH_SLACK;
        first->follows_other_file = follows_other_file(&chain->newest, batch.file);
        ((struct compact_switch *)spill_change(&switches->compact, chain->last - 1))->next =
            switches->compact.count;
    }
    chain->first = chain->first ?: switches->compact.count + 1;
    for (size_t i = 0; i < batch.count; i++) {
        batch.items[i].next = i + 1 < batch.count ? switches->compact.count + 1 : 0;
        *(struct compact_switch *)spill_append(&switches->compact) = batch.items[i];
    }
    chain->last = switches->compact.count;
    chain->written = batch.written;
    chain->newest = (struct switch_chain){.time = batch.items[batch.count - 1].time,
                                          .files = file_bit(batch.file),
                                          .file = batch.file};
    return true;
}

/** A processor's place in its compact switches. */
struct compact_reader {
    struct heap_node node; // First, so that the two convert.
    struct compact_switch due;
    struct switch_chain full; // Its full switches, which prevail while they last.
    uint16_t cpu;
};

static void queue_reader(struct heap *queue, struct compact_reader *reader)
{
    reader->node.weight = (uint64_t)INT64_MAX - (uint64_t)reader->due.time;
    heap_push(queue, &reader->node);
}

// Returns whether the reader has another.
static bool expand_due(struct switches *switches, struct compact_reader *reader, bool has_losses)
{
    struct compact_switch leaving = reader->due;
    struct context_switch row = {
        .time = leaving.time,
        .old_thread = leaving.thread,
        .wait_time = leaving.wait_time,
        .cpu = reader->cpu,
        .old_priority = leaving.priority,
        .new_priority = UNKNOWN_PRIORITY,
        .old_state = leaving.state,
        .wait_reason = leaving.wait_reason,
    };
    if (leaving.next != 0) {
        reader->due = *(const struct compact_switch *)spill_read(&switches->compact, leaving.next);
        if (!reader->due.follows_other_file && !(reader->due.follows_silence && has_losses))
            row.new_thread = reader->due.thread;
    }
    if (reader->full.files == 0 || row.time < reader->full.first_time - BATCH_SLACK ||
        row.time > reader->full.time + BATCH_SLACK)
        switches_add(switches, row, 0);
    return leaving.next != 0;
}

static void copy_rows(struct switches *switches, struct spill *full, uint64_t *at, int64_t until)
{
    for (; *at < full->count; ++*at) {
        struct context_switch row = *(const struct context_switch *)spill_read(full, *at);
        if (row.time > until)
            break;
        row.flags &= SWITCH_AFTER_HOLE;
        switches_add(switches, row, 0);
    }
}

static enum status merge_compact(struct switches *switches, bool has_losses, struct error *err)
{
    size_t cpus = switches->compact_chains.count;
    AUTO_FREE struct compact_reader *readers = NEW_ARRAY(struct compact_reader, cpus);
    SCOPED(heap_deinit) struct heap queue = {0};
    VECTOR_PAD_TO(&switches->chains, cpus);
    for (size_t cpu = 0; cpu < cpus; cpu++) {
        uint64_t first = switches->compact_chains.items[cpu].first;
        if (first == 0)
            continue;
        readers[cpu] = (struct compact_reader){
            .due = *(const struct compact_switch *)spill_read(&switches->compact, first - 1),
            .full = switches->chains.items[cpu],
            .cpu = (uint16_t)cpu,
        };
        queue_reader(&queue, &readers[cpu]);
    }

    SCOPED(spill_deinit) struct spill full = switches->rows;
    init_rows(switches);
    switches->chains.count = switches->holes = 0;
    uint64_t copied = 0;
    for (struct compact_reader *reader; (reader = (struct compact_reader *)heap_pop(&queue));) {
        copy_rows(switches, &full, &copied, reader->due.time);
        if (expand_due(switches, reader, has_losses))
            queue_reader(&queue, reader);
    }
    copy_rows(switches, &full, &copied, INT64_MAX);
    return spill_check(&full, err);
}

enum status switches_finish(struct switches *switches, struct trace_facts *facts, struct error *err)
{
    if (switches->compact.count > 0)
        TRY(merge_compact(switches, trace_has_losses(facts), err));
    uint64_t count = switches->rows.count;
    if (count > 0) {
        struct span span = {MAX(switches_get(switches, 0).time, 0),
                            MAX(switches_get(switches, count - 1).time, 0)};
        facts->coverage[DATA_SWITCHES] = (struct coverage){count, span};
        facts->duration = MAX(facts->duration, span.to);
    }
    return STATUS_OK;
}
