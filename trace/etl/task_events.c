// The ids are the payload's. A header's are those of whoever caused the event.
#include "base/text.h"
#include "trace/etl/decoder.h"

#define DEFUNCT_OPCODE 39

// A missing owner is one zero word. Otherwise two pointers are followed by a SID.
static void skip_owner(struct cursor *c, unsigned pointer_size)
{
    if (cursor_u32(c) == 0)
        return;
    cursor_skip(c, 2 * pointer_size - 4 + 1);
    unsigned authorities = cursor_u8(c);
    cursor_skip(c, 6 + 4 * authorities);
}

static bool decode_process(struct etl_decoder *decoder, const struct etl_event *event)
{
    enum life_event life = etl_kind_of(event)->variant;
    struct cursor c = etl_payload(event);
    cursor_skip(&c, event->pointer_size); // The kernel's object.
    uint32_t pid = cursor_u32(&c);
    cursor_skip(&c, 12); // Parent, login and exit status.
    if (event->version >= 3)
        cursor_skip(&c, event->pointer_size); // Page directory.
    if (event->version >= 4)
        cursor_skip(&c, 4); // Flags.
    skip_owner(&c, event->pointer_size);
    struct bytes name = cursor_string(&c);
    if (c.overrun)
        return false;

    struct trace *trace = decoder->trace;
    // A defunct process is listed long after its end, so it only names what has no name yet.
    uint32_t known = map_get(&trace->tasks.process_of_pid, pid);
    if (etl_kind_of(event)->code != DEFUNCT_OPCODE || trace->tasks.processes.items[known].name == 0)
        tasks_describe_process(&trace->tasks, life, event->time, pid,
                               pool_intern(&trace->text, name));
    return true;
}

static void name_thread(struct etl_decoder *decoder, uint32_t thread, struct bytes utf16)
{
    if (utf16.size == 0)
        return;
    decoder->text.size = 0;
    text_add_utf16(&decoder->text, utf16);
    decoder->trace->tasks.threads.items[thread].name =
        pool_intern(&decoder->trace->text, buffer_bytes(&decoder->text));
}

static bool decode_thread_name(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint32_t pid = cursor_u32(&c);
    uint32_t tid = cursor_u32(&c);
    struct bytes name = cursor_utf16(&c);
    if (c.overrun)
        return false;

    struct tasks *tasks = &decoder->trace->tasks;
    uint32_t thread = tasks_thread(tasks, event->time, tid, event->cpu);
    name_thread(decoder, tasks_see_thread_in(tasks, event->time, thread, pid), name);
    return true;
}

static bool decode_thread(struct etl_decoder *decoder, const struct etl_event *event)
{
    enum life_event life = etl_kind_of(event)->variant;
    struct cursor c = etl_payload(event);
    uint32_t pid = cursor_u32(&c);
    uint32_t tid = cursor_u32(&c);
    cursor_skip(&c, 5 * event->pointer_size); // Two stacks, and the affinity.
    uint64_t start_address = cursor_pointer(&c, event->pointer_size);
    if (c.overrun)
        return false;

    if (tid == 0)
        return true;

    struct tasks *tasks = &decoder->trace->tasks;
    uint32_t number = tasks_describe_thread(tasks, life, event->time, pid, tid);
    struct thread *thread = &tasks->threads.items[number];
    thread->kernel_only = etl_is_kernel_address(start_address, event->pointer_size);
    thread->start_address = thread->start_address ?: start_address;

    // Windows 10 added the name without changing the version.
    cursor_skip(&c, event->pointer_size + 8); // Environment block, service, priorities and flags.
    struct bytes name = cursor_utf16(&c);
    if (event->version >= 3 && !c.overrun)
        name_thread(decoder, number, name);
    return true;
}

static const struct etl_kind kinds[] = {
    {&etl_process_provider, 1, 2, 5, decode_process, .variant = LIFE_BEGINS},
    {&etl_process_provider, 2, 2, 5, decode_process, .variant = LIFE_ENDS},
    {&etl_process_provider, 3, 2, 5, decode_process, .variant = LIFE_GOES_ON},
    {&etl_process_provider, 4, 2, 5, decode_process, .variant = LIFE_GOES_ON},
    {&etl_process_provider, DEFUNCT_OPCODE, 2, 5, decode_process, .variant = LIFE_ENDS},
    {&etl_thread_provider, 1, 2, 4, decode_thread, .variant = LIFE_BEGINS},
    {&etl_thread_provider, 2, 2, 4, decode_thread, .variant = LIFE_ENDS},
    {&etl_thread_provider, 3, 2, 4, decode_thread, .variant = LIFE_GOES_ON},
    {&etl_thread_provider, 4, 2, 4, decode_thread, .variant = LIFE_GOES_ON},
    {&etl_thread_provider, 72, 2, 2, .decode = decode_thread_name},
};

ETL_FAMILY(etl_task_events, kinds);
