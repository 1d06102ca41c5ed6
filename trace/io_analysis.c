#include "trace/io_analysis.h"

#include "stacks/markers.h"
#include "trace/io_requests.h"

#define NANOSECONDS_PER_WEIGHT 1000

/** Requests that differ only in file and stack. There are few, so they are summed first. */
struct cell {
    struct io_request first;
    struct io_totals totals;
};

struct job {
    struct analysis *analysis;
    struct io_facts *facts;
    enum io_layer layer;
    struct map places[IO_GROUPING_COUNT]; // Each one more than a group's place.
    struct map cell_places;
    VECTOR(struct cell) cells;
};

static struct io_totals totals_of(const struct job *job, const struct io_request *request)
{
    struct io_totals totals = {.unfinished = request->state != IO_FINISHED};
    // A disk request's size, file and disk are only logged with its end.
    if (totals.unfinished && job->layer == IO_DISK)
        return totals;
    totals.requests = 1;
    totals.failed = request->failed;
    totals.priorities = (uint8_t)(1U << request->priority);
    if (request->operation <= IO_FLUSH)
        totals.counts[request->operation] = 1;
    if (request->operation <= IO_WRITE)
        totals.bytes[request->operation] = request->bytes;
    if (!totals.unfinished) {
        totals.finished = 1;
        totals.elapsed = io_clipped(job->analysis, request->span);
        totals.service = io_clipped(job->analysis, io_service_span(request));
        totals.longest = span_length(request->span);
    }
    return totals;
}

static void add_totals(struct io_totals *sum, const struct io_totals *more)
{
    for (size_t i = 0; i < ARRAY_COUNT(sum->bytes); i++)
        sum->bytes[i] += more->bytes[i];
    for (size_t i = 0; i < ARRAY_COUNT(sum->counts); i++)
        sum->counts[i] += more->counts[i];
    // Overlapping requests can add up to any time.
    sum->elapsed += MIN(more->elapsed, INT64_MAX - sum->elapsed);
    sum->service += MIN(more->service, INT64_MAX - sum->service);
    sum->longest = MAX(sum->longest, more->longest);
    sum->requests += more->requests;
    sum->finished += more->finished;
    sum->unfinished += more->unfinished;
    sum->failed += more->failed;
    sum->priorities |= more->priorities;
}

// A stack implies its process, so the operation can take that one's place in the key.
static void add_to_group(struct job *job, enum io_grouping grouping, uint32_t key,
                         const struct io_request *request, const struct io_totals *totals)
{
    io_groups *groups = &job->facts->layers[job->layer].groups[grouping];
    uint32_t second = grouping == IO_BY_FILE    ? request->process
                      : grouping == IO_BY_STACK ? request->operation
                                                : 0;
    uint32_t fresh = (uint32_t)groups->count + 1;
    uint32_t place = map_get_or_put(&job->places[grouping], map_pair(second, key), fresh);
    if (place == fresh)
        VECTOR_PUSH(groups, (struct io_group){.process = request->process,
                                              .key = key,
                                              .operation = request->operation});
    add_totals(&groups->items[place - 1].totals, totals);
}

static void note_if_slow(io_requests *slowest, const struct io_request *request)
{
    size_t place = slowest->count;
    while (place > 0 && span_length(slowest->items[place - 1].span) < span_length(request->span))
        place--;
    if (place == IO_SLOWEST_COUNT)
        return;
    VECTOR_PAD_TO(slowest, MIN(slowest->count + 1, IO_SLOWEST_COUNT));
    memmove(&slowest->items[place + 1], &slowest->items[place],
            (slowest->count - 1 - place) * sizeof(*request));
    slowest->items[place] = *request;
}

static struct cell *cell_of(struct job *job, const struct io_request *request)
{
    uint64_t key = map_mix(map_pair(request->process, request->disk)) +
                   (request->operation << 16 | request->priority << 8 | request->state);
    uint32_t fresh = (uint32_t)job->cells.count + 1;
    uint32_t place = map_get_or_put(&job->cell_places, key, fresh);
    if (place == fresh)
        VECTOR_PUSH(&job->cells, (struct cell){.first = *request});
    return &job->cells.items[place - 1];
}

static void add_request(struct job *job, const struct io_request *request)
{
    struct io_totals totals = totals_of(job, request);
    add_totals(&cell_of(job, request)->totals, &totals);
    if (request->stack != 0)
        add_to_group(job, IO_BY_STACK, request->stack, request, &totals);
    if (totals.requests > 0)
        add_to_group(job, IO_BY_FILE, request->file, request, &totals);
    if (request->state == IO_FINISHED)
        note_if_slow(&job->facts->layers[job->layer].slowest, request);
}

static void add_cell(struct job *job, const struct cell *cell)
{
    const struct io_request *first = &cell->first;
    add_totals(&job->facts->layers[job->layer].totals, &cell->totals);
    add_to_group(job, IO_BY_PROCESS, first->process, first, &cell->totals);
    add_to_group(job, IO_BY_OPERATION, first->operation, first, &cell->totals);
    if (job->layer == IO_DISK && cell->totals.requests > 0) {
        add_to_group(job, IO_BY_PRIORITY, first->priority, first, &cell->totals);
        add_to_group(job, IO_BY_DISK, first->disk, first, &cell->totals);
    }
}

static int by_time(const void *left_item, const void *right_item)
{
    const struct io_group *left = left_item, *right = right_item;
    return COMPARE(right->totals.service, left->totals.service)
               ?: COMPARE(right->totals.elapsed, left->totals.elapsed)
                  ?: COMPARE(right->totals.requests, left->totals.requests)
                     ?: COMPARE(map_pair(left->process, left->key),
                                map_pair(right->process, right->key))
                        ?: COMPARE(left->operation, right->operation);
}

static void note_extent(struct io_layer_facts *layer, uint64_t number, struct span extent)
{
    if (number % IO_BLOCK_SIZE == 0)
        VECTOR_PUSH(&layer->blocks, extent);
    struct span *block = &layer->blocks.items[layer->blocks.count - 1];
    *block = (struct span){MIN(block->from, extent.from), MAX(block->to, extent.to)};
}

static void sum_layer(struct analysis *analysis, struct io_facts *facts, enum io_layer which)
{
    struct job job = {.analysis = analysis, .facts = facts, .layer = which};
    struct io_layer_facts *layer = &facts->layers[which];
    struct spill *records = &analysis->trace->io.tables[which].records;
    layer->is_recorded = records->count > 0;
    for (uint64_t number = 0; number < records->count; number++) {
        const struct io_record *record = spill_read(records, number);
        note_extent(layer, number, io_record_extent(analysis, record));
        if (io_takes(analysis, record)) {
            struct io_request request = io_request_of(analysis, facts, record);
            add_request(&job, &request);
        }
    }
    VECTOR_FOR (cell, &job.cells)
        add_cell(&job, cell);
    VECTOR_FREE(&job.cells);
    map_deinit(&job.cell_places);
    for (enum io_grouping grouping = 0; grouping < IO_GROUPING_COUNT; grouping++) {
        map_deinit(&job.places[grouping]);
        VECTOR_SORT(&layer->groups[grouping], by_time);
    }
    if (!analysis->only_top_rows) {
        VECTOR_FOR (group, &layer->groups[IO_BY_STACK])
            stack_profile_keep(&analysis->stacks, group->key);
    }
    VECTOR_FOR (request, &layer->slowest) {
        if (request->stack != 0)
            stack_profile_keep(&analysis->stacks, request->stack);
    }
}

static uint32_t issuing_stack(struct analysis *analysis, const struct io_request *request)
{
    if (request->stack != 0)
        return request->stack;
    struct stack_profile *profile = &analysis->stacks;
    uint32_t root = analysis_process_stack(analysis, request->process);
    if (request->is_relayed)
        return analysis_mark(analysis, root, "[passed on by another thread]");
    return stack_trie_child(&profile->trie, root, stack_marker_frame(profile, MARKER_NO_STACK));
}

static uint32_t add_view_markers(struct analysis *analysis, const struct io_facts *facts,
                                 uint32_t stack, const struct io_request *request)
{
    AUTO_FREE char *operation = memory_printf("[disk %s]", io_operation_name(request->operation));
    stack = analysis_mark(analysis, stack, operation);
    if (request->operation == IO_FLUSH)
        return stack;
    AUTO_FREE char *file =
        memory_printf("[file: %s]", io_file_name(facts, request->file) ?: "unknown");
    return analysis_mark(analysis, stack, file);
}

static void weigh_view(struct analysis *analysis, struct io_facts *facts)
{
    struct spill *records = &analysis->trace->io.tables[IO_DISK].records;
    SCOPED(map_deinit) struct map marked_stacks = {0};
    for (uint64_t number = 0; number < records->count; number++) {
        const struct io_record *record = spill_read(records, number);
        if (record->state != IO_FINISHED || !io_takes(analysis, record))
            continue;
        struct io_request request = io_request_of(analysis, facts, record);
        uint32_t stack = issuing_stack(analysis, &request);
        uint64_t key = map_pair(stack, request.file * (IO_FLUSH + 1) + request.operation);
        uint32_t marked = map_get(&marked_stacks, key);
        if (marked == 0) {
            marked = add_view_markers(analysis, facts, stack, &request);
            map_put(&marked_stacks, key, marked);
        }
        stack_weights_add(&facts->weights, marked,
                          (uint64_t)io_clipped(analysis, io_service_span(&request)));
    }
    for (uint32_t stack = 0; stack < facts->weights.count; stack++) {
        uint64_t *weight = &facts->weights.items[stack];
        *weight = (*weight + NANOSECONDS_PER_WEIGHT / 2) / NANOSECONDS_PER_WEIGHT;
        if (*weight != 0)
            stack_profile_keep(&analysis->stacks, stack);
    }
}

void io_analysis_run(struct analysis *analysis, bool with_tables, bool with_view,
                     struct io_facts *facts)
{
    io_infer_drive_letters(&analysis->trace->io);
    if (with_view)
        weigh_view(analysis, facts);
    if (!with_tables)
        return;
    for (enum io_layer layer = 0; layer < IO_LAYER_COUNT; layer++)
        sum_layer(analysis, facts, layer);
    io_measure_disks(analysis, facts);
}

void io_facts_deinit(struct io_facts *facts)
{
    for (enum io_layer layer = 0; layer < IO_LAYER_COUNT; layer++) {
        for (enum io_grouping grouping = 0; grouping < IO_GROUPING_COUNT; grouping++)
            VECTOR_FREE(&facts->layers[layer].groups[grouping]);
        VECTOR_FREE(&facts->layers[layer].slowest);
        VECTOR_FREE(&facts->layers[layer].blocks);
    }
    VECTOR_FREE(&facts->disks);
    VECTOR_FREE(&facts->weights);
    pool_deinit(&facts->folded_names);
    VECTOR_FOR (name, &facts->names)
        free(*name);
    VECTOR_FREE(&facts->names);
    VECTOR_FREE(&facts->file_of_path);
}
