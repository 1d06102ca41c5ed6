// Paging packets and the work that waited for them, in text and JSON.
#include "report/gpu/memory.h"
#include "report/labels.h"
#include "report/page.h"

#define TOP_WAITERS 5
#define TOP_PACKETS 3
#define MOST_OPERATIONS 100

static const struct {
    const char *key, *phrase;
} kinds[GPU_OPERATION_KIND_COUNT] = {
    {"in", "paged in"}, {"out", "paged out"},  {"move", "moved"}, {"fill", "filled"},
    {"map", "mapped"},  {"unmap", "unmapped"}, {"discard", NULL}, {"page_table", NULL},
};

static const char *tie_name(enum gpu_tie tie)
{
    return tie == GPU_TIE_FENCE ? "fence" : "order";
}

static int longest_held_first(const void *left_item, const void *right_item, void *context)
{
    uint32_t left = *(const uint32_t *)left_item, right = *(const uint32_t *)right_item;
    const struct gpu_paging_sum *sums = context;
    return COMPARE(sums[right].held, sums[left].held) ?: COMPARE(left, right);
}

static void list_waiters(const struct gpu_paging *paging, gpu_number_list *processes)
{
    VECTOR_RESERVE(processes, 1);
    for (uint32_t process = 0; process < paging->of_waiter.count; process++) {
        if (paging->of_waiter.items[process].held > 0)
            VECTOR_PUSH(processes, process);
    }
    qsort_r(processes->items, processes->count, sizeof(uint32_t), longest_held_first,
            paging->of_waiter.items);
}

/** Such as ": 4 MiB paged in, 1 MiB filled", or nothing. */
static struct label label_of_bytes(const uint64_t *bytes)
{
    struct buffer text = {0};
    for (int kind = 0; kind < GPU_OPERATION_KIND_COUNT; kind++) {
        if (bytes[kind] > 0)
            buffer_printf(&text, "%s %s %s", text.size ? "," : ":", page_size(bytes[kind]).text,
                          kinds[kind].phrase);
    }
    return label_from(&text);
}

static void write_packet_text(const struct report *report, const struct gpu_paging_packet *packet,
                              struct report_sink *sink)
{
    SCOPED(buffer_deinit) struct buffer waiters = {0};
    for (uint32_t i = 0; i < packet->waiter_count; i++)
        buffer_printf(&waiters, " %s waited%s.",
                      label_of_gpu_owner(report, packet->waiters[i].process).text,
                      packet->waiters[i].tie == GPU_TIE_ORDER ? ", going by order alone" : "");
    page_paragraph(sink, "    ", "%s at %s%s.%s", page_time(span_length(packet->span)).text,
                   page_moment(packet->span.from).text, label_of_bytes(packet->bytes).text,
                   buffer_text(&waiters));
}

static void write_text(const struct report *report, struct report_sink *sink)
{
    const struct gpu_paging *paging = &report->analyses->gpu_paging;
    if (paging->all.packets == 0)
        return;
    page_heading(sink, "GPU paging");
    page_paragraph(sink, "  ", "%s took %s%s.%s",
                   page_things(paging->all.packets, "paging packet").text,
                   page_time(paging->all.time).text, label_of_bytes(paging->all.bytes).text,
                   gpu_memory_lacks_events(report) ? " Events in unknown layouts are missing."
                   : paging->has_operations        ? ""
                                                   : " Their operations were not recorded.");
    page_paragraph(sink, "  ", "The longest:");
    for (size_t i = 0; i < MIN(paging->longest.count, TOP_PACKETS); i++)
        write_packet_text(report, &paging->longest.items[i], sink);

    AUTO_VECTOR gpu_number_list processes = {0};
    list_waiters(paging, &processes);
    if (processes.count > 0)
        buffer_printf(&sink->pending, "\n      Held up  Packets  Known by  Process\n");
    for (size_t i = 0; i < MIN(processes.count, TOP_WAITERS); i++) {
        const struct gpu_paging_sum *sum = &paging->of_waiter.items[processes.items[i]];
        AUTO_FREE char *cells = memory_printf("  %11s %8s  %-8s  ", page_time(sum->held).text,
                                              page_count(sum->packets).text, tie_name(sum->tie));
        page_line(sink, cells, label_of_gpu_owner(report, processes.items[i]).text);
    }
}

static void write_bytes(const struct report *report, struct json_writer *json,
                        const uint64_t *bytes)
{
    if (!report->analyses->gpu_paging.has_operations) {
        json_null(json, "bytes");
        return;
    }
    json_open_object(json, "bytes");
    for (int kind = 0; kinds[kind].phrase; kind++)
        json_count(json, kinds[kind].key, bytes[kind]);
    json_close_object(json);
}

static void write_operations(const struct report *report, struct json_writer *json, uint32_t last)
{
    struct gpu_memory *memory = gpu_memory_of(report);
    AUTO_VECTOR VECTOR(struct gpu_operation) operations = {0};
    uint64_t count = 0;
    for (uint32_t number = last; number != 0; count++) {
        struct gpu_operation operation = gpu_operation(&memory->cargo, number);
        if (operation.kind != GPU_PAGE_TABLE && operations.count < MOST_OPERATIONS)
            VECTOR_PUSH(&operations, operation);
        number = operation.earlier;
    }
    gpu_json_if(json, "operation_count", report->analyses->gpu_paging.has_operations, count);
    json_open_array(json, "operations");
    for (size_t i = operations.count; i-- > 0;) {
        const struct gpu_operation *operation = &operations.items[i];
        struct gpu_allocation allocation = gpu_allocation(memory, operation->allocation);
        json_open_object(json, NULL);
        json_text(json, "kind", kinds[operation->kind].key);
        gpu_json_if(json, "bytes", operation->bytes > 0, operation->bytes);
        json_count(json, "segment", operation->segment);
        json_open_object(json, "allocation");
        gpu_json_allocation(report, json, &allocation);
        json_close_object(json);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_packet(const struct report *report, struct json_writer *json,
                         const struct gpu_paging_packet *packet)
{
    struct gpu_packets *packets = &report->analyses->common.trace->gpu_packets;
    json_open_object(json, NULL);
    gpu_json_packet(report, json, packet->node, packet->span);
    write_bytes(report, json, packet->bytes);
    write_operations(report, json, packet->last_operation);
    json_open_array(json, "waiters");
    for (uint32_t i = 0; i < packet->waiter_count; i++) {
        const struct gpu_waiter *waiter = &packet->waiters[i];
        json_open_object(json, NULL);
        label_json_process(report, json, waiter->process);
        gpu_json_if(json, "sequence", waiter->queue_packet != 0,
                    waiter->queue_packet ? gpu_queue_packet(packets, waiter->queue_packet).sequence
                                         : 0);
        label_json_time(json, "queued_ms", waiter->since);
        json_text(json, "tie", tie_name(waiter->tie));
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

static void write_json(const struct report *report, struct json_writer *json,
                       struct report_sink *sink)
{
    const struct gpu_paging *paging = &report->analyses->gpu_paging;
    if (report->trace->gpu_packets.dma.count == 0) {
        json_null(json, "paging");
        return;
    }
    json_open_object(json, "paging");
    json_count(json, "packets", paging->all.packets);
    label_json_time(json, "execution_ms", paging->all.time);
    write_bytes(report, json, paging->all.bytes);
    AUTO_VECTOR gpu_number_list processes = {0};
    list_waiters(paging, &processes);
    json_open_array(json, "held_up");
    VECTOR_FOR (process, &processes) {
        const struct gpu_paging_sum *sum = &paging->of_waiter.items[*process];
        json_open_object(json, NULL);
        label_json_process(report, json, *process);
        json_count(json, "packets", sum->packets);
        label_json_time(json, "held_ms", sum->held);
        json_text(json, "tie", tie_name(sum->tie));
        json_close_object(json);
    }
    json_close_array(json);
    json_open_array(json, "longest");
    VECTOR_FOR (packet, &paging->longest) {
        write_packet(report, json, packet);
        report_sink_drain(sink);
    }
    json_close_array(json);
    json_close_object(json);
}

const struct report_section report_gpu_paging_part = {NULL, write_text, write_json};
