// The graphics kernel's queue packets and DMA packets, also in Windows 7's classic forms.
#include "trace/etl/dxg_kernel.h"

#define SYSTEM_PID 4

enum {
    DMA_CLIENT_PAGING = 1,
    DMA_SYSTEM_PAGING,
    DMA_PREEMPTION
};
enum {
    INTERRUPT_PREEMPTED = 2,
    INTERRUPT_FAULTED = 4,
    INTERRUPT_PAGE_FAULTED = 9
};
enum {
    BY_INTERRUPT,
    BY_RETIREMENT
};

static const struct etl_provider classic_queue = {
    "DxgKrnl queue packet",
    .guid = {0x295e0d8e, 0x51ec, 0x43b8, "\x9c\xc6\x9f\x79\x33\x1d\x27\xd6"}};
static const struct etl_provider classic_dma = {
    "DxgKrnl DMA packet", .guid = {0x4746dd2b, 0x20d7, 0x493f, "\xbc\x1b\x24\x03\x97\xc8\x5b\x25"}};

static bool is_classic(const struct etl_event *event)
{
    return !etl_kind_of(event)->provider->is_manifest;
}

static uint32_t see_context(struct trace *trace, const struct etl_event *event, uint64_t handle)
{
    VECTOR_PAD_TO(&trace->gpu_packets.loggers, (size_t)event->cpu + 1);
    struct gpu_logger *logger = &trace->gpu_packets.loggers.items[event->cpu];
    *logger = (struct gpu_logger){logger->events + 1, event->time};
    return gpu_context_of(&trace->gpu_devices, handle);
}

static bool is_application(const struct trace *trace, uint32_t process)
{
    return process != UNKNOWN_PROCESS && trace->tasks.processes.items[process].pid != SYSTEM_PID;
}

// Where the start of a context was not logged, its packets show that its handle is in new hands.
static bool has_changed_hands(struct trace *trace, uint32_t number, uint32_t submitter)
{
    const struct gpu_context *context = &trace->gpu_devices.contexts.items[number];
    if (!is_application(trace, submitter))
        return false;
    return context->has_ended || (submitter != context->submitter && !context->is_described &&
                                  is_application(trace, context->submitter) &&
                                  gpu_packets_have_left(&trace->gpu_packets, number));
}

/** Returns the packet's number, or 0 if the event only repeats an earlier one. */
static uint32_t add_queued(struct trace *trace, const struct etl_event *event, uint64_t handle,
                           struct gpu_queue_packet packet)
{
    struct etl_author author = etl_author_of(event);
    if (author.tid != ETL_NO_ID && author.tid != 0) {
        uint32_t thread = tasks_thread(&trace->tasks, event->time, author.tid, event->cpu);
        packet.thread = tasks_see_thread_in(&trace->tasks, event->time, thread, author.pid);
    }
    uint32_t submitter = trace->tasks.threads.items[packet.thread].process;
    bool is_fence = gpu_queued_is_fence(&packet); // Other processes may queue those.
    packet.submitted = event->time;
    packet.context = see_context(trace, event, handle);
    if (!is_fence && has_changed_hands(trace, packet.context, submitter))
        packet.context = gpu_context_anew(&trace->gpu_devices, handle);

    struct gpu_context *context = &trace->gpu_devices.contexts.items[packet.context];
    if (!is_fence && submitter != UNKNOWN_PROCESS && !is_application(trace, context->submitter))
        context->submitter = submitter;
    uint64_t number = trace->gpu_packets.queued.count + 1;
    gpu_packets_queue(&trace->gpu_packets, packet);
    if (number > trace->gpu_packets.queued.count)
        return 0;
    gpu_memory_see_packet(&trace->gpu_memory, (uint32_t)number, &packet);
    return (uint32_t)number;
}

static bool decode_queued(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint64_t handle = cursor_pointer(&c, etl_dxg_handle_size(event));
    uint32_t type = cursor_u32(&c);
    struct gpu_queue_packet packet = {.type = (uint8_t)MIN(type, GPU_QUEUE_OTHER)};
    packet.sequence = cursor_u32(&c);
    cursor_skip(&c, 16); // The sizes of the buffer and its two lists.
    packet.is_present = cursor_u32(&c) != 0;
    packet.dma_buffer = cursor_pointer(&c, etl_dxg_handle_size(event));
    if (!is_classic(event) && event->version >= 1) {
        cursor_skip(&c, event->pointer_size);
        packet.fence = cursor_u64(&c);
    }
    if (c.overrun)
        return false;
    add_queued(decoder->trace, event, handle, packet);
    return true;
}

static bool decode_fence(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint64_t handle = cursor_pointer(&c, event->pointer_size);
    struct gpu_queue_packet packet = {.sequence = cursor_u32(&c),
                                      .type = etl_kind_of(event)->variant};
    cursor_skip(&c, 4); // Flags.
    uint64_t count = packet.type == GPU_QUEUE_WAIT ? 1 : cursor_u32(&c);
    struct cursor fences = cursor_over(cursor_bytes(&c, count * event->pointer_size));
    struct cursor values = cursor_over(cursor_bytes(&c, count * 8));
    if (c.overrun)
        return false;

    struct trace *trace = decoder->trace;
    uint32_t number = add_queued(trace, event, handle, packet);
    for (uint64_t i = 0; number != 0 && i < count; i++) {
        uint64_t fence = cursor_pointer(&fences, event->pointer_size), value = cursor_u64(&values);
        if (packet.type == GPU_QUEUE_WAIT)
            gpu_fences_see_wait(&trace->gpu_memory.fences, number, fence, value);
        else
            gpu_fences_see_signal(&trace->gpu_memory.fences,
                                  gpu_queue_packet(&trace->gpu_packets, number).context, number,
                                  fence, value);
    }
    return true;
}

static bool decode_dequeued(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint64_t handle = cursor_pointer(&c, etl_dxg_handle_size(event));
    uint32_t type = cursor_u32(&c);
    uint32_t sequence = cursor_u32(&c);
    // The classic form has one flag, which for a wait says that it timed out.
    bool flag = cursor_u32(&c) != 0;
    bool has_timed_out = is_classic(event) ? flag && type == GPU_QUEUE_WAIT : cursor_u32(&c) != 0;
    if (c.overrun)
        return false;

    struct trace *trace = decoder->trace;
    uint32_t context = see_context(trace, event, handle);
    gpu_packets_dequeue(&trace->gpu_packets, context, sequence, event->time, has_timed_out,
                        trace->gpu_devices.contexts.items[context].parent != 0);
    return true;
}

static uint8_t read_dma_type(struct cursor *c)
{
    uint32_t type = cursor_u32(c);
    if (type == DMA_CLIENT_PAGING || type == DMA_SYSTEM_PAGING)
        return GPU_DMA_PAGING;
    return type == DMA_PREEMPTION ? GPU_DMA_PREEMPTION : GPU_DMA_STANDARD;
}

static bool decode_submission(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint64_t handle = cursor_pointer(&c, etl_dxg_handle_size(event));
    uint64_t queue = is_classic(event) ? 0 : cursor_pointer(&c, event->pointer_size);
    struct gpu_dma_packet packet = {.submitted = event->time, .type = read_dma_type(&c)};
    packet.id = cursor_u64(&c);
    uint32_t sequence = cursor_u32(&c);
    if (c.overrun)
        return false;

    struct trace *trace = decoder->trace;
    packet.context = see_context(trace, event, handle);
    gpu_packets_submit(&trace->gpu_packets, packet,
                       gpu_context_of(&trace->gpu_devices, queue) ?: packet.context, sequence);
    return true;
}

static uint8_t read_end(const struct etl_event *event, struct cursor *c)
{
    if (is_classic(event))
        return GPU_DMA_COMPLETED;
    uint32_t how = cursor_u32(c);
    if (etl_kind_of(event)->variant == BY_RETIREMENT)
        return how ? GPU_DMA_PREEMPTED : GPU_DMA_COMPLETED;
    if (how == INTERRUPT_FAULTED || how == INTERRUPT_PAGE_FAULTED)
        return GPU_DMA_FAULTED;
    return how == INTERRUPT_PREEMPTED ? GPU_DMA_PREEMPTED : GPU_DMA_COMPLETED;
}

// A packet is retired just after its interrupt, which that stands in for if it was lost.
static bool decode_completion(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint64_t handle = cursor_pointer(&c, etl_dxg_handle_size(event));
    struct gpu_dma_packet ending = {.completed = event->time, .type = read_dma_type(&c)};
    ending.id = cursor_u64(&c);
    cursor_skip(&c, 4); // The sequence.
    ending.end = read_end(event, &c);
    if (c.overrun)
        return false;

    struct trace *trace = decoder->trace;
    ending.context = see_context(trace, event, handle);
    trace->gpu_packets.lacks_endings |= is_classic(event);
    gpu_packets_complete(&trace->gpu_packets, ending, etl_kind_of(event)->variant == BY_RETIREMENT);
    return true;
}

static bool decode_hardware_submission(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint64_t handle = cursor_pointer(&c, event->pointer_size);
    struct gpu_dma_packet packet = {
        .submitted = event->time, .id = cursor_u64(&c), .is_hardware_scheduled = true};
    cursor_skip(&c, event->pointer_size); // The buffer.
    packet.end = (int32_t)cursor_u32(&c) < 0 ? GPU_DMA_VOID : GPU_DMA_UNFINISHED;
    if (c.overrun)
        return false;
    packet.context = see_context(decoder->trace, event, handle);
    gpu_packets_submit(&decoder->trace->gpu_packets, packet, packet.context, 0);
    return true;
}

static bool decode_hardware_completion(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint64_t handle = cursor_pointer(&c, event->pointer_size);
    struct gpu_dma_packet ending = {.completed = event->time,
                                    .id = cursor_u64(&c),
                                    .end = GPU_DMA_COMPLETED,
                                    .is_hardware_scheduled = true};
    if (c.overrun)
        return false;
    ending.context = see_context(decoder->trace, event, handle);
    gpu_packets_complete(&decoder->trace->gpu_packets, ending, false);
    return true;
}

static const struct etl_kind kinds[] = {
    {&etl_dxg_kernel, 175, 1, 1, decode_submission, .data = DATA_GPU},
    {&etl_dxg_kernel, 176, 0, 0, decode_completion, DATA_GPU, .variant = BY_RETIREMENT},
    {&etl_dxg_kernel, 177, 1, 1, decode_completion, DATA_GPU, .variant = BY_INTERRUPT},
    {&etl_dxg_kernel, 178, 0, 1, decode_queued, .data = DATA_GPU},
    {&etl_dxg_kernel, 180, 0, 1, decode_dequeued, .data = DATA_GPU},
    {&etl_dxg_kernel, 244, 0, 2, decode_fence, DATA_GPU, .variant = GPU_QUEUE_WAIT},
    {&etl_dxg_kernel, 245, 1, 3, decode_fence, DATA_GPU, .variant = GPU_QUEUE_SIGNAL},
    {&etl_dxg_kernel, 450, 0, 0, decode_hardware_submission, .data = DATA_GPU},
    {&etl_dxg_kernel, 451, 0, 0, decode_hardware_completion, .data = DATA_GPU},

    // No source tells the classic forms' versions apart.
    {&classic_queue, 1, 0, UINT8_MAX, decode_queued, .data = DATA_GPU},
    {&classic_queue, 2, 0, UINT8_MAX, decode_dequeued, .data = DATA_GPU},
    {&classic_dma, 0, 0, UINT8_MAX, decode_completion, DATA_GPU, .variant = BY_INTERRUPT},
    {&classic_dma, 1, 0, UINT8_MAX, decode_submission, .data = DATA_GPU},
    {&classic_dma, 2, 0, UINT8_MAX, decode_completion, DATA_GPU, .variant = BY_RETIREMENT},
};

ETL_FAMILY(etl_gpu_packet_events, kinds);
