// Disk requests, file operations and hard faults. file_name_events.c names their files.
#include "trace/etl/decoder.h"

#include "base/deadline.h"

#define PRIORITY_SHIFT 17
#define PRIORITY_MASK 7
#define FIRST_ERROR_STATUS 0xc0000000U
#define LONGEST_REQUEST (SECOND * 86400) // A longer time is damage.

// People pass a merged trace together with the files that it was merged from.
static bool is_repeat(struct etl_decoder *decoder, const struct etl_event *event,
                      enum io_layer layer)
{
    size_t place = (size_t)event->cpu * IO_LAYER_COUNT + layer;
    VECTOR_PAD_TO(&decoder->last_io, place + 1);
    struct last_io_event *last = &decoder->last_io.items[place];
    if (last->is_set && last->log != event->log && last->time == event->time)
        return true;
    *last = (struct last_io_event){event->time, event->log, true};
    return false;
}

// The idle thread makes no requests; it is only where a DPC ran.
static uint32_t thread_of(struct etl_decoder *decoder, const struct etl_event *event, uint32_t tid)
{
    if (tid == 0 || tid == ETL_NO_ID)
        return 0;
    struct tasks *tasks = &decoder->trace->tasks;
    uint32_t thread = tasks_thread(tasks, event->time, tid, event->cpu);
    struct etl_author author = etl_author_of(event);
    return author.tid == tid ? tasks_see_thread_in(tasks, event->time, thread, author.pid) : thread;
}

// A driver may pass a thread's request on from a worker or a DPC, and the header then names that.
static void set_threads(struct etl_decoder *decoder, const struct etl_event *event, uint32_t tid,
                        struct io_record *record)
{
    uint32_t author = etl_author_of(event).tid;
    record->thread = thread_of(decoder, event, tid);
    record->starter =
        author == tid || author == ETL_NO_ID ? record->thread : thread_of(decoder, event, author);
}

// Before version 3 the kernel put the issuer in the header, in place of the running thread.
static uint32_t read_disk_issuer(struct cursor *c, const struct etl_event *event)
{
    return event->version >= 3 ? cursor_u32(c) : etl_author_of(event).tid;
}

static bool decode_disk_start(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint64_t packet = cursor_pointer(&c, event->pointer_size);
    uint32_t tid = read_disk_issuer(&c, event);
    if (c.overrun)
        return false;
    if (is_repeat(decoder, event, IO_DISK))
        return true;

    struct trace *trace = decoder->trace;
    struct io_record record = {.operation = etl_kind_of(event)->variant};
    set_threads(decoder, event, tid, &record);
    io_start(&trace->io.tables[IO_DISK], &trace->samples, event->time, packet, record);
    return true;
}

static bool decode_disk_end(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    struct io_record record = {.operation = etl_kind_of(event)->variant, .disk = cursor_u32(&c)};
    unsigned priority = cursor_u32(&c) >> PRIORITY_SHIFT & PRIORITY_MASK;
    uint64_t key = 0, packet, ticks;
    if (record.operation == IO_FLUSH) {
        ticks = cursor_u64(&c);
        packet = cursor_pointer(&c, event->pointer_size);
    } else {
        record.bytes = cursor_u32(&c);
        cursor_skip(&c, 4);
        record.offset = cursor_u64(&c);
        key = cursor_pointer(&c, event->pointer_size);
        packet = cursor_pointer(&c, event->pointer_size);
        ticks = cursor_u64(&c);
    }
    uint32_t tid = read_disk_issuer(&c, event);
    // These are ticks of the performance counter, whichever clock stamps the events.
    uint64_t frequency = decoder->logs[event->log].counter_frequency;
    double elapsed = frequency ? (double)ticks * SECOND / (double)frequency : -1;
    if (c.overrun || elapsed < 0 || elapsed > LONGEST_REQUEST)
        return false;
    if (is_repeat(decoder, event, IO_DISK))
        return true;

    struct io *io = &decoder->trace->io;
    record.span = (struct span){event->time - (int64_t)elapsed, event->time};
    record.priority = priority < IO_PRIORITY_COUNT ? priority : IO_PRIORITY_UNKNOWN;
    record.thread = thread_of(decoder, event, tid);
    record.slot = file_names_use(&io->names, key);
    io_complete_on_disk(io, packet, record);
    return true;
}

static bool decode_hard_fault(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    int64_t start = etl_time_of(decoder, event, cursor_u64(&c));
    cursor_skip(&c, 8 + event->pointer_size); // Its places in the file and in memory.
    uint64_t key = cursor_pointer(&c, event->pointer_size);
    uint32_t tid = cursor_u32(&c);
    struct io_record record = {.span = {start, event->time}, .bytes = cursor_u32(&c)};
    if (c.overrun || start > event->time || start < event->time - LONGEST_REQUEST)
        return false;
    if (is_repeat(decoder, event, IO_FAULTS))
        return true;

    struct trace *trace = decoder->trace;
    set_threads(decoder, event, tid, &record);
    record.slot = file_names_use(&trace->io.names, key);
    io_add(&trace->io.tables[IO_FAULTS], &trace->samples, event->time, record);
    return true;
}

struct file_operation {
    uint64_t packet, handle, key;
    uint32_t tid, bytes;
    struct bytes path;
};

// Version 3 moved the thread's id behind the pointers, and made it 32 bits wide.
static struct file_operation read_file_operation(struct cursor *c, const struct etl_event *event)
{
    enum io_operation operation = etl_kind_of(event)->variant;
    bool moves_data = operation == IO_READ || operation == IO_WRITE;
    cursor_skip(c, moves_data ? 8 : 0); // The offset in the file.
    struct file_operation seen = {.packet = cursor_pointer(c, event->pointer_size)};
    if (event->version < 3)
        seen.tid = (uint32_t)cursor_pointer(c, event->pointer_size);
    seen.handle = cursor_pointer(c, event->pointer_size);
    if (operation != IO_CREATE)
        seen.key = cursor_pointer(c, event->pointer_size);
    if (operation == IO_QUERY || operation == IO_SET_INFORMATION || operation == IO_DELETE ||
        operation == IO_RENAME)
        cursor_skip(c, event->pointer_size); // An argument.
    if (event->version >= 3)
        seen.tid = cursor_u32(c);
    if (moves_data)
        seen.bytes = cursor_u32(c);
    if (operation == IO_CREATE) {
        cursor_skip(c, 12); // Options, attributes and sharing.
        seen.path = cursor_utf16(c);
    }
    return seen;
}

static bool decode_file_start(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    struct file_operation seen = read_file_operation(&c, event);
    if (c.overrun)
        return false;
    if (is_repeat(decoder, event, IO_FILES))
        return true;

    struct trace *trace = decoder->trace;
    struct file_names *names = &trace->io.names;
    enum io_operation operation = etl_kind_of(event)->variant;
    struct io_record record = {
        .operation = operation,
        .bytes = seen.bytes,
        .slot = file_names_use(names, seen.key),
        .opened_as = operation == IO_CREATE ? etl_intern_path(decoder, seen.path)
                                            : map_get(&names->path_of_handle, seen.handle),
    };
    if (operation == IO_CREATE && record.opened_as != 0)
        map_put(&names->path_of_handle, seen.handle, record.opened_as);
    else if (operation == IO_CREATE || operation == IO_RENAME || operation == IO_CLOSE)
        map_remove(&names->path_of_handle, seen.handle);
    set_threads(decoder, event, seen.tid, &record);
    io_start(&trace->io.tables[IO_FILES], &trace->samples, event->time, seen.packet, record);
    return true;
}

// Change notifications and control requests, such as oplocks, are meant to stay pending. They are
// not counted, but their end must not be taken for that of the packet's last request.
static bool decode_file_watch(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint64_t packet = cursor_pointer(&c, event->pointer_size);
    if (!c.overrun && !is_repeat(decoder, event, IO_FILES))
        io_close(&decoder->trace->io.tables[IO_FILES], packet);
    return !c.overrun;
}

static bool decode_file_end(struct etl_decoder *decoder, const struct etl_event *event)
{
    struct cursor c = etl_payload(event);
    uint64_t packet = cursor_pointer(&c, event->pointer_size);
    uint64_t transferred = cursor_pointer(&c, event->pointer_size);
    uint32_t status = cursor_u32(&c);
    if (c.overrun)
        return false;
    if (is_repeat(decoder, event, IO_FILES))
        return true;

    struct io_record *record = io_close(&decoder->trace->io.tables[IO_FILES], packet);
    if (record) {
        record->state = IO_FINISHED;
        record->span.to = MAX(event->time, record->span.from);
        record->failed = status >= FIRST_ERROR_STATUS;
        record->bytes = record->failed ? 0 : (uint32_t)MIN(transferred, record->bytes);
    }
    return true;
}

static const struct etl_provider disk = {
    "DiskIo", {0x3d6fa8d4, 0xfe05, 0x11d0, "\x9d\xda\x00\xc0\x4f\xd7\xba\x7c"}, .group = 1};
static const struct etl_provider memory = {
    "PageFault", {0x3d6fa8d3, 0xfe05, 0x11d0, "\x9d\xda\x00\xc0\x4f\xd7\xba\x7c"}, .group = 2};
const struct etl_provider etl_file_provider = {
    "FileIo", {0x90cbdc39, 0x4a3e, 0x11d1, "\x84\xf4\x00\x00\xf8\x04\x64\xe3"}, .group = 4};

#define DISK_KIND(code, function, operation)                                                       \
    {&disk, code, 2, 3, function, .data = DATA_DISK, .variant = (operation)}
#define FILE_KIND(code, function, operation)                                                       \
    {&etl_file_provider, code, 2, 3, function, .data = DATA_FILES, .variant = (operation)}

static const struct etl_kind kinds[] = {
    DISK_KIND(10, decode_disk_end, IO_READ),
    DISK_KIND(11, decode_disk_end, IO_WRITE),
    DISK_KIND(12, decode_disk_start, IO_READ),
    DISK_KIND(13, decode_disk_start, IO_WRITE),
    DISK_KIND(14, decode_disk_end, IO_FLUSH),
    DISK_KIND(15, decode_disk_start, IO_FLUSH),
    {&memory, 32, 2, 2, .decode = decode_hard_fault},
    FILE_KIND(64, decode_file_start, IO_CREATE),
    FILE_KIND(65, decode_file_start, IO_CLEANUP),
    FILE_KIND(66, decode_file_start, IO_CLOSE),
    FILE_KIND(67, decode_file_start, IO_READ),
    FILE_KIND(68, decode_file_start, IO_WRITE),
    FILE_KIND(69, decode_file_start, IO_SET_INFORMATION),
    FILE_KIND(70, decode_file_start, IO_DELETE),
    FILE_KIND(71, decode_file_start, IO_RENAME),
    FILE_KIND(72, decode_file_start, IO_LIST_DIRECTORY),
    FILE_KIND(73, decode_file_start, IO_FLUSH),
    FILE_KIND(74, decode_file_start, IO_QUERY),
    FILE_KIND(75, decode_file_watch, 0),
    FILE_KIND(76, decode_file_end, 0),
    FILE_KIND(77, decode_file_watch, 0),
};

ETL_FAMILY(etl_io_events, kinds);
