#include "trace/etl/merge.h"

#include "trace/etl/loader.h"

// Past this, which only a file whose buffers all overlap in time can reach, a buffer waits its
// turn.
#define MOST_OPEN_BYTES GIB

struct open_buffer {
    int64_t rank; // Of the next event.
    size_t number;
    const struct etl_event *next, *end;
    struct etl_batch *batch;
};

struct merge {
    const etl_directory *directory;
    const struct etl_consumer *consumer;
    struct trace_facts *facts;
    struct etl_loader *loader;
    VECTOR(struct open_buffer) heap;
    size_t opened;
    uint64_t bytes_read, open_bytes;
};

static int64_t rank_of(const struct etl_event *event)
{
    return event->time * 2 + event->completes_earlier;
}

static bool comes_first(const struct open_buffer *left, const struct open_buffer *right)
{
    return left->rank < right->rank || (left->rank == right->rank && left->number < right->number);
}

static void sift_down(struct open_buffer *heap, size_t count)
{
    struct open_buffer moving = heap[0];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && comes_first(&heap[child + 1], &heap[child]);
        if (comes_first(&moving, &heap[child]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

static void add_to_heap(struct merge *merge, struct open_buffer added)
{
    VECTOR_PUSH(&merge->heap, added);
    struct open_buffer *heap = merge->heap.items;
    size_t at = merge->heap.count - 1;
    for (; at > 0 && comes_first(&added, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = added;
}

static enum status open_next(struct merge *merge, struct error *err)
{
    size_t number = merge->opened++;
    struct etl_batch *batch = etl_loader_take(merge->loader);
    if (batch->status != STATUS_OK)
        return FAIL(err, batch->status, "%s", batch->error.message);

    struct trace_facts *facts = merge->facts;
    facts->events += batch->event_count;
    unknown_layouts_merge(&facts->unknown, &batch->unknown);
    facts->damaged_events += batch->damaged_events;
    facts->damaged_buffers += batch->damaged;
    facts->duration = MAX(facts->duration, batch->last_time);
    for (size_t data = 0; data < TRACE_DATA_COUNT; data++)
        coverage_add(&facts->coverage[data], batch->coverage[data]);
    merge->bytes_read += merge->directory->items[number].stored_size;

    const struct etl_event *first = batch->events.items;
    if (batch->events.count == 0) {
        etl_loader_give_back(merge->loader, batch);
    } else {
        merge->open_bytes += batch->content.capacity;
        add_to_heap(merge, (struct open_buffer){rank_of(first), number, first,
                                                first + batch->events.count, batch});
    }
    return merge->consumer->on_buffer(merge->consumer->context, merge->bytes_read, err);
}

static void deliver_first(struct merge *merge)
{
    struct open_buffer *first = merge->heap.items;
    merge->consumer->on_event(merge->consumer->context, first->next);
    if (++first->next < first->end) {
        // Another core wrote these bytes, and the hardware cannot follow so many streams.
        __builtin_prefetch(first->next->payload + 128);
        __builtin_prefetch(first->next + 4);
        first->rank = rank_of(first->next);
    } else {
        merge->open_bytes -= first->batch->content.capacity;
        etl_loader_give_back(merge->loader, first->batch);
        *first = merge->heap.items[--merge->heap.count];
    }
    sift_down(merge->heap.items, merge->heap.count);
}

static enum status run(struct merge *merge, struct error *err)
{
    while (merge->opened < merge->directory->count) {
        int64_t due = merge->directory->items[merge->opened].first_time * 2;
        while (merge->heap.count > 0 &&
               (merge->heap.items[0].rank < due || merge->open_bytes > MOST_OPEN_BYTES))
            deliver_first(merge);
        TRY(open_next(merge, err));
    }
    while (merge->heap.count > 0)
        deliver_first(merge);
    return STATUS_OK;
}

enum status etl_merge(const struct etl_log *logs, const etl_directory *directory,
                      const struct etl_consumer *consumer, struct trace_facts *facts,
                      struct error *err)
{
    struct merge merge = {
        .directory = directory,
        .consumer = consumer,
        .facts = facts,
        .loader = etl_loader_create(logs, directory),
    };
    enum status status = run(&merge, err);
    etl_loader_destroy(&merge.loader);
    VECTOR_FREE(&merge.heap);
    return status;
}
