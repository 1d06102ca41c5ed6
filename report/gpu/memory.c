// GPU memory in JSON, and its finding.
#include "report/gpu/memory.h"

#include "report/labels.h"
#include "report/page.h"

#define CROWDED_EVICTIONS 3
#define MOST_REFERENCES 100

bool gpu_memory_is_recorded(const struct report *report)
{
    const struct gpu_memory *memory = gpu_memory_of(report);
    return memory->allocations.count > 0 || memory->gauges.count > 1;
}

bool gpu_memory_lacks_events(const struct report *report)
{
    return report->trace->facts.unknown.data & DATA_BIT(DATA_GPU_MEMORY);
}

const char *gpu_memory_group_name(enum gpu_memory_group group)
{
    static const char *const names[] = {"local", "non-local", "non-budget", NULL};
    return names[group];
}

static int by_place(const void *left_item, const void *right_item, void *context)
{
    const struct gpu_gauge *left = (const struct gpu_gauge *)context + *(const uint32_t *)left_item;
    const struct gpu_gauge *right =
        (const struct gpu_gauge *)context + *(const uint32_t *)right_item;
    return COMPARE(left->adapter, right->adapter) ?: COMPARE(left->segment, right->segment);
}

void gpu_list_segments(const struct report *report, gpu_number_list *gauges)
{
    struct gpu_memory *memory = gpu_memory_of(report);
    VECTOR_RESERVE(gauges, 1);
    for (uint32_t number = 1; number < memory->gauges.count; number++) {
        if (memory->gauges.items[number].segment != 0)
            VECTOR_PUSH(gauges, number);
    }
    qsort_r(gauges->items, gauges->count, sizeof(uint32_t), by_place, memory->gauges.items);
}

static int heaviest_first(const void *left_item, const void *right_item, void *context)
{
    uint32_t left = *(const uint32_t *)left_item, right = *(const uint32_t *)right_item;
    const struct gpu_owner_use *owners = context, *one = &owners[left], *other = &owners[right];
    return COMPARE(MAX(other->local_peak, other->alive.bytes + other->destroyed.bytes),
                   MAX(one->local_peak, one->alive.bytes + one->destroyed.bytes))
               ?: COMPARE(left, right);
}

void gpu_list_owners(const struct report *report, gpu_number_list *processes)
{
    const struct gpu_memory_use *use = &report->analyses->gpu_memory;
    VECTOR_RESERVE(processes, 1);
    for (uint32_t number = 0; number < use->owners.count; number++) {
        const struct gpu_owner_use *owner = &use->owners.items[number];
        if (owner->first_gauge != 0 ||
            owner->alive.count + owner->destroyed.count + owner->evicted.count > 0)
            VECTOR_PUSH(processes, number);
    }
    qsort_r(processes->items, processes->count, sizeof(uint32_t), heaviest_first,
            use->owners.items);
}

static void find(const struct report *report, struct findings *findings)
{
    const struct gpu_memory_use *uses = &report->analyses->gpu_memory;
    for (size_t number = 1; number < uses->gauges.count; number++) {
        const struct gpu_gauge *gauge = &gpu_memory_of(report)->gauges.items[number];
        const struct gpu_gauge_use *use = &uses->gauges.items[number];
        if (use->crowded_out.count < CROWDED_EVICTIONS)
            continue;
        findings_add(findings, "gpu_memory_full", use->crowded,
                     report->analyses->gpu_paging.all.time,
                     "Memory segment %" PRIu32 " of GPU %" PRIu32 ", which holds %s, was at least "
                     "%d%% full when %s were evicted from it, from %s to %s.",
                     gauge->segment, gauge->adapter - 1, page_size(gauge->size).text,
                     GPU_FULL_PERCENT, page_things(use->crowded_out.count, "allocation").text,
                     page_moment(use->crowded.from).text, page_moment(use->crowded.to).text);
    }
}

void gpu_json_if(struct json_writer *json, const char *key, bool is_known, uint64_t count)
{
    if (is_known)
        json_count(json, key, count);
    else
        json_null(json, key);
}

static void write_time(struct json_writer *json, const char *key, int64_t time)
{
    if (time == GPU_NO_TIME)
        json_null(json, key);
    else
        label_json_time(json, key, time);
}

static void write_tally(struct json_writer *json, const char *key, bool is_recorded,
                        struct gpu_tally tally)
{
    if (!is_recorded) {
        json_null(json, key);
        return;
    }
    json_open_object(json, key);
    json_count(json, "count", tally.count);
    gpu_json_if(json, "bytes", tally.unsized == 0, tally.bytes);
    json_close_object(json);
}

static void write_tallies(const struct report *report, struct json_writer *json,
                          const struct gpu_owner_use *owner)
{
    bool is_recorded = gpu_memory_of(report)->has_allocation_events;
    write_tally(json, "created", is_recorded, owner->created);
    write_tally(json, "destroyed", is_recorded, owner->destroyed);
    write_tally(json, "alive", is_recorded, owner->alive);
    write_tally(json, "displaced", is_recorded, owner->displaced);
    write_tally(json, "evicted", gpu_memory_of(report)->allocations.count > 0, owner->evicted);
}

static void write_gauge(const struct report *report, struct json_writer *json, uint32_t number)
{
    const struct gpu_gauge *gauge = &gpu_memory_of(report)->gauges.items[number];
    const struct gpu_gauge_use *use = &report->analyses->gpu_memory.gauges.items[number];
    json_count(json, "adapter", gauge->adapter - 1);
    json_text(json, "kind", gpu_memory_group_name(gauge->group));
    gpu_json_if(json, "start_bytes", use->has_start, use->start);
    gpu_json_if(json, "peak_bytes", use->has_value, use->peak.bytes);
    write_time(json, "peak_at_ms", use->has_value ? use->peak.time : GPU_NO_TIME);
    gpu_json_if(json, "end_bytes", use->has_value, use->end);
    json_open_array(json, "series");
    VECTOR_FOR (point, &use->series) {
        json_open_object(json, NULL);
        label_json_time(json, "at_ms", point->time);
        json_count(json, "bytes", point->bytes);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_segments(const struct report *report, struct json_writer *json)
{
    AUTO_VECTOR gpu_number_list numbers = {0};
    gpu_list_segments(report, &numbers);
    json_open_array(json, "segments");
    VECTOR_FOR (number, &numbers) {
        const struct gpu_gauge *gauge = &gpu_memory_of(report)->gauges.items[*number];
        json_open_object(json, NULL);
        json_count(json, "segment", gauge->segment);
        gpu_json_if(json, "size_bytes", gauge->size > 0, gauge->size);
        json_bool(json, "lower_bound", !gauge->is_reported);
        write_tally(json, "evicted", gpu_memory_of(report)->allocations.count > 0,
                    report->analyses->gpu_memory.gauges.items[*number].evicted);
        write_gauge(report, json, *number);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_processes(const struct report *report, struct json_writer *json,
                            struct report_sink *sink)
{
    const struct gpu_memory_use *use = &report->analyses->gpu_memory;
    AUTO_VECTOR gpu_number_list processes = {0};
    gpu_list_owners(report, &processes);
    json_open_array(json, "processes");
    VECTOR_FOR (process, &processes) {
        const struct gpu_owner_use *owner = &use->owners.items[*process];
        json_open_object(json, NULL);
        label_json_process(report, json, *process);
        write_tallies(report, json, owner);
        json_open_array(json, "use");
        for (uint32_t gauge = owner->first_gauge; gauge != 0;
             gauge = use->gauges.items[gauge].next) {
            json_open_object(json, NULL);
            write_gauge(report, json, gauge);
            json_close_object(json);
        }
        json_close_array(json);
        json_close_object(json);
        report_sink_drain(sink);
    }
    json_close_array(json);
}

void gpu_json_allocation(const struct report *report, struct json_writer *json,
                         const struct gpu_allocation *allocation)
{
    label_json_process(report, json, allocation->process);
    gpu_json_if(json, "adapter", allocation->adapter != 0, allocation->adapter - 1);
    gpu_json_if(json, "bytes", allocation->size > 0, allocation->size);
    gpu_json_if(json, "preferred_segment", allocation->preferred != 0, allocation->preferred);
    gpu_json_if(json, "segment", allocation->segment != 0, allocation->segment);
    write_time(json, "created_ms", allocation->created);
    write_time(json, "destroyed_ms", allocation->destroyed);
}

void gpu_json_packet(const struct report *report, struct json_writer *json, uint32_t node_number,
                     struct span span)
{
    const struct gpu_node *node = &report->trace->gpu_devices.nodes.items[node_number];
    gpu_json_if(json, "adapter", node->adapter != 0, node->adapter - 1);
    gpu_json_if(json, "node", node_number != 0, node->ordinal);
    label_json_time(json, "at_ms", span.from);
    label_json_time(json, "execution_ms", span_length(span));
}

static void write_referrer(const struct report *report, struct json_writer *json,
                           const struct gpu_execution *packet)
{
    struct gpu_memory *memory = gpu_memory_of(report);
    struct gpu_load load = gpu_load_of(&memory->cargo, packet->queue_packet);
    json_open_object(json, NULL);
    label_json_process(report, json, packet->process);
    gpu_json_packet(report, json, packet->node, packet->span);
    write_tally(json, "referenced", true, gpu_tally_references(memory, packet->queue_packet));
    json_open_array(json, "allocations");
    for (uint32_t i = 0; i < MIN(load.reference_count, MOST_REFERENCES); i++) {
        struct gpu_reference reference = gpu_reference(&memory->cargo, load.first_reference + i);
        struct gpu_allocation allocation = gpu_allocation(memory, reference.allocation);
        json_open_object(json, NULL);
        gpu_json_allocation(report, json, &allocation);
        json_bool(json, "written", reference.is_written);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

static void write_json(const struct report *report, struct json_writer *json,
                       struct report_sink *sink)
{
    const struct gpu_memory_use *use = &report->analyses->gpu_memory;
    if (!gpu_memory_is_recorded(report)) {
        json_null(json, "memory");
        return;
    }
    json_open_object(json, "memory");
    json_bool(json, "has_rundown", gpu_memory_of(report)->has_rundown);
    json_bool(json, "lacks_events", gpu_memory_lacks_events(report));
    write_tallies(report, json, &use->all);
    write_segments(report, json);
    write_processes(report, json, sink);
    json_open_array(json, "largest_allocations");
    VECTOR_FOR (allocation, &use->largest) {
        json_open_object(json, NULL);
        gpu_json_allocation(report, json, allocation);
        json_close_object(json);
    }
    json_close_array(json);
    json_open_array(json, "longest_packets");
    VECTOR_FOR (packet, &use->referrers)
        write_referrer(report, json, packet);
    json_close_array(json);
    json_close_object(json);
}

const struct report_section report_gpu_memory_part = {find, gpu_memory_write_text, write_json};
