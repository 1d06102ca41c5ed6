#include "trace/gpu/memory_use.h"

#include "base/deadline.h"
#include "base/search.h"

// Windows also evicts an allocation in order to destroy it.
#define EVICTED_TO_DESTROY (10 * MILLISECOND)

void gpu_memory_use_deinit(struct gpu_memory_use *use)
{
    VECTOR_FOR (gauge, &use->gauges)
        VECTOR_FREE(&gauge->series);
    VECTOR_FREE(&use->owners);
    VECTOR_FREE(&use->gauges);
    VECTOR_FREE(&use->largest);
    VECTOR_FREE(&use->referrers);
}

static void count(struct gpu_tally *tally, const struct gpu_allocation *allocation)
{
    tally->count++;
    tally->unsized += allocation->size == 0;
    tally->bytes += allocation->size;
}

struct gpu_tally gpu_tally_references(struct gpu_memory *memory, uint32_t queue_packet)
{
    struct gpu_tally tally = {0};
    struct gpu_load load = gpu_load_of(&memory->cargo, queue_packet);
    for (uint32_t i = 0; i < load.reference_count; i++) {
        struct gpu_reference reference = gpu_reference(&memory->cargo, load.first_reference + i);
        struct gpu_allocation allocation = gpu_allocation(memory, reference.allocation);
        count(&tally, &allocation);
    }
    return tally;
}

static void count_life(struct gpu_owner_use *owner, const struct gpu_allocation *allocation,
                       const struct trace_filter *filter)
{
    if (allocation->created != GPU_NO_TIME && allocation->created >= filter->from)
        count(&owner->created, allocation);
    bool ends = allocation->destroyed != GPU_NO_TIME && allocation->destroyed < filter->to;
    count(ends ? &owner->destroyed : &owner->alive, allocation);
    if (allocation->preferred != 0 && allocation->segment != 0 &&
        allocation->segment != allocation->preferred)
        count(&owner->displaced, allocation);
}

static void count_allocations(struct gpu_memory_use *use, struct analysis *analysis,
                              const bool *takes_process)
{
    struct spill *allocations = &analysis->trace->gpu_memory.allocations;
    const struct trace_filter *filter = analysis->filter;
    for (uint64_t row = 0; row < allocations->count; row++) {
        const struct gpu_allocation *allocation = spill_read(allocations, row);
        if (allocation->size == 0 || !takes_process[allocation->process] ||
            allocation->created >= filter->to ||
            (allocation->destroyed != GPU_NO_TIME && allocation->destroyed < filter->from))
            continue;
        count_life(&use->all, allocation, filter);
        count_life(&use->owners.items[allocation->process], allocation, filter);
        size_t place =
            SEARCH_FIRST(i, use->largest.count, use->largest.items[i].size < allocation->size);
        VECTOR_INSERT_WITHIN(&use->largest, place, *allocation, GPU_LARGEST_ALLOCATIONS);
    }
}

static void count_crowding(struct gpu_gauge_use *use, const struct gpu_gauge *gauge,
                           const struct gpu_eviction *eviction,
                           const struct gpu_allocation *allocation)
{
    count(&use->evicted, allocation);
    if (gauge->size == 0 || eviction->use < gauge->size / 100 * GPU_FULL_PERCENT)
        return;
    if (use->crowded_out.count == 0)
        use->crowded.from = eviction->time;
    use->crowded.to = eviction->time;
    count(&use->crowded_out, allocation);
}

static void count_evictions(struct gpu_memory_use *use, struct analysis *analysis,
                            const bool *takes_process)
{
    struct gpu_memory *memory = &analysis->trace->gpu_memory;
    for (uint64_t row = 0; row < memory->evictions.count; row++) {
        const struct gpu_eviction *eviction = spill_read(&memory->evictions, row);
        struct gpu_allocation allocation = gpu_allocation(memory, eviction->allocation);
        if (!trace_filter_takes_time(analysis->filter, eviction->time) ||
            (allocation.destroyed != GPU_NO_TIME &&
             allocation.destroyed - eviction->time < EVICTED_TO_DESTROY))
            continue;
        count_crowding(&use->gauges.items[eviction->gauge], &memory->gauges.items[eviction->gauge],
                       eviction, &allocation);
        if (takes_process[allocation.process]) {
            count(&use->all.evicted, &allocation);
            count(&use->owners.items[allocation.process].evicted, &allocation);
        }
    }
}

static void start_gauge(struct gpu_gauge_use *use, struct gpu_use_point point)
{
    *use = (struct gpu_gauge_use){.has_start = true,
                                  .has_value = true,
                                  .start = point.bytes,
                                  .end = point.bytes,
                                  .peak = point};
}

static void add_point(struct gpu_gauge_use *use, struct span range, struct gpu_use_point point)
{
    if (!use->has_value || point.bytes > use->peak.bytes)
        use->peak = point;
    use->has_value = true;
    use->end = point.bytes;
    int64_t step = span_length(range) / GPU_USE_POINTS + 1;
    struct gpu_use_point *last =
        use->series.count ? &use->series.items[use->series.count - 1] : NULL;
    if (!last || (last->time - range.from) / step < (point.time - range.from) / step)
        VECTOR_PUSH(&use->series, point);
    else if (point.bytes > last->bytes)
        *last = point;
}

static void follow_gauges(struct gpu_memory_use *use, struct analysis *analysis)
{
    struct gpu_memory *memory = &analysis->trace->gpu_memory;
    struct span range = analysis->range;
    // Before the first memory event, changes may not have been recorded.
    int64_t known_from =
        MAX(range.from, analysis->trace->facts.coverage[DATA_GPU_MEMORY].span.from);
    for (size_t number = 1; number < memory->gauges.count; number++) {
        const struct gpu_gauge *gauge = &memory->gauges.items[number];
        if (gauge->segment == 0 && known_from < analysis->filter->to)
            start_gauge(&use->gauges.items[number],
                        (struct gpu_use_point){known_from, gauge->first_bytes});
    }
    // After a lost eviction, a sum of allocations would not even be a lower bound.
    const struct trace_facts *facts = &analysis->trace->facts;
    bool sums_hold = !trace_has_losses(facts) && !(facts->unknown.data & DATA_BIT(DATA_GPU_MEMORY));
    for (uint64_t row = 0; row < memory->changes.count; row++) {
        const struct gpu_gauge_change *change = spill_read(&memory->changes, row);
        struct gpu_gauge_use *gauge = &use->gauges.items[change->gauge];
        if (change->time >= analysis->filter->to)
            break;
        if (!change->is_reported && (memory->gauges.items[change->gauge].is_reported || !sums_hold))
            continue;
        if (change->time < analysis->filter->from && gauge->series.count == 0)
            start_gauge(gauge, (struct gpu_use_point){range.from, change->bytes});
        else
            add_point(gauge, range, (struct gpu_use_point){change->time, change->bytes});
    }
}

static void give_gauges_to_owners(struct gpu_memory_use *use, const struct gpu_memory *memory,
                                  const bool *takes_process)
{
    for (size_t number = memory->gauges.count; number-- > 1;) {
        const struct gpu_gauge *gauge = &memory->gauges.items[number];
        struct gpu_owner_use *owner = &use->owners.items[gauge->process];
        if (gauge->segment != 0 || !takes_process[gauge->process])
            continue;
        use->gauges.items[number].next = owner->first_gauge;
        owner->first_gauge = (uint32_t)number;
        if (gauge->group == GPU_MEMORY_LOCAL)
            owner->local_peak = MAX(owner->local_peak, use->gauges.items[number].peak.bytes);
    }
}

static void find_referrers(struct gpu_memory_use *use, struct analysis *analysis,
                           struct gpu_executions *executions, const bool *takes_process)
{
    struct gpu_cargo *cargo = &analysis->trace->gpu_memory.cargo;
    struct span range = {analysis->filter->from, analysis->filter->to};
    for (uint64_t row = 0; cargo->references.count > 0 && row < executions->rows.count; row++) {
        struct gpu_execution execution = gpu_execution_at(executions, row);
        size_t place =
            SEARCH_FIRST(i, use->referrers.count,
                         span_length(use->referrers.items[i].span) < span_length(execution.span));
        if (place < GPU_LONGEST_REFERRERS && takes_process[execution.process] &&
            span_touches(execution.span, range) &&
            gpu_load_of(cargo, execution.queue_packet).reference_count > 0)
            VECTOR_INSERT_WITHIN(&use->referrers, place, execution, GPU_LONGEST_REFERRERS);
    }
}

void gpu_memory_use_run(struct analysis *analysis, struct gpu_executions *executions,
                        const bool *takes_process, struct gpu_memory_use *use)
{
    VECTOR_PAD_TO(&use->owners, analysis->trace->tasks.processes.count);
    VECTOR_PAD_TO(&use->gauges, analysis->trace->gpu_memory.gauges.count);
    if (analysis->filter->from > analysis->trace->facts.duration)
        return;
    follow_gauges(use, analysis);
    give_gauges_to_owners(use, &analysis->trace->gpu_memory, takes_process);
    count_allocations(use, analysis, takes_process);
    count_evictions(use, analysis, takes_process);
    find_referrers(use, analysis, executions, takes_process);
}
