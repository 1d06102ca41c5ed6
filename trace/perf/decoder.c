#include "trace/perf/decoder.h"

#include "base/cursor.h"
#include "base/text.h"

#include <sys/sysmacros.h>

#define RECORD_DEFERRED_CHAIN 22
#define MISC_MMAP_BUILD_ID (1U << 14)
#define MISC_FILTERED_BY_BPF (1U << 15)
#define LONGEST_RECORDING (INT64_MAX / 4)

void perf_decoder_deinit(struct perf_decoder *decoder)
{
    VECTOR_FREE(&decoder->mappings);
    VECTOR_FREE(&decoder->processes);
    VECTOR_FREE(&decoder->deferrals);
    map_deinit(&decoder->kernel_addresses);
    buffer_deinit(&decoder->chain);
}

static uint32_t process_of(struct perf_decoder *decoder, uint32_t pid)
{
    return tasks_owner(&decoder->trace->tasks, LIFE_GOES_ON, decoder->now, pid);
}

// Each program that a process runs is a process of the model, with an address space of its own.
static uint32_t begin_process(struct perf_decoder *decoder, uint32_t pid, uint32_t name)
{
    struct tasks *tasks = &decoder->trace->tasks;
    const struct thread *old = &tasks->threads.items[tasks_find_thread(tasks, pid, 0)];
    if (old->tid != 0 && tasks->processes.items[old->process].pid == pid)
        tasks_describe_thread(tasks, LIFE_ENDS, decoder->now, pid, pid);
    tasks_describe_process(tasks, LIFE_BEGINS, decoder->now, pid, name);
    uint32_t number = process_of(decoder, pid);
    tasks_describe_thread(tasks, LIFE_BEGINS, decoder->now, pid, pid);
    *perf_process_at(decoder, number) =
        (struct perf_process){.began = true, .began_at = decoder->now};
    return number;
}

static void begin_program(struct perf_decoder *decoder, uint32_t before, uint32_t pid,
                          uint32_t name)
{
    uint32_t number = begin_process(decoder, pid, name);
    // A pid of which nothing was known keeps its number.
    perf_process_at(decoder, number)->replaced = before == number ? 0 : before;
}

static void inherit(struct perf_decoder *decoder, uint32_t parent, uint32_t child)
{
    images_inherit(&decoder->trace->images, decoder->now, parent, child);
    bool has_mappings = perf_process_at(decoder, parent)->has_mappings;
    perf_process_at(decoder, child)->has_mappings = has_mappings;
}

// For what was running before the recording, perf makes up records that have no time.
static bool is_made_up(const struct perf_timed_record *timed)
{
    return timed->time == 0;
}

static bool decode_fork(struct perf_decoder *decoder, const struct perf_timed_record *timed)
{
    struct tasks *tasks = &decoder->trace->tasks;
    struct cursor c = cursor_over(timed->record.body);
    uint32_t pid = cursor_u32(&c), parent_pid = cursor_u32(&c);
    uint32_t tid = cursor_u32(&c), parent_tid = cursor_u32(&c);
    bool is_new = cursor_u64(&c) != 0 && !(timed->record.misc & PERF_RECORD_MISC_FORK_EXEC);
    if (c.overrun)
        return false;
    if (tid == 0 || pid == STACK_UNKNOWN_PID)
        return true;
    uint32_t name = tasks->threads.items[tasks_find_thread(tasks, parent_tid, 0)].name;
    if (is_new && pid != parent_pid) {
        uint32_t parent = process_of(decoder, parent_pid);
        name = name ?: tasks->processes.items[parent].name;
        inherit(decoder, parent, begin_process(decoder, pid, name));
    }
    uint32_t thread =
        tasks_describe_thread(tasks, is_new ? LIFE_BEGINS : LIFE_GOES_ON, decoder->now, pid, tid);
    if (is_new)
        tasks->threads.items[thread].name = name;
    return true;
}

static bool decode_comm(struct perf_decoder *decoder, const struct perf_timed_record *timed)
{
    struct tasks *tasks = &decoder->trace->tasks;
    struct cursor c = cursor_over(timed->record.body);
    uint32_t pid = cursor_u32(&c), tid = cursor_u32(&c);
    uint32_t name = pool_intern(&decoder->trace->text, cursor_string(&c));
    if (c.overrun)
        return false;
    if (tid == 0 || pid == STACK_UNKNOWN_PID)
        return true;
    if (pid == tid) {
        uint32_t before = process_of(decoder, pid);
        // Old kernels do not tell an exec from a change of name.
        bool may_be_exec =
            !is_made_up(timed) && !decoder->header->events.all.items[0].attr.comm_exec;
        if (timed->record.misc & PERF_RECORD_MISC_COMM_EXEC)
            begin_program(decoder, before, pid, name);
        else if (may_be_exec)
            inherit(decoder, before, begin_process(decoder, pid, name));
        else
            tasks->processes.items[before].name = name;
    }
    uint32_t thread = tasks_describe_thread(tasks, LIFE_GOES_ON, decoder->now, pid, tid);
    tasks->threads.items[thread].name = name;
    return true;
}

// The process stays in the model, since its other threads may outlive the first.
static bool decode_exit(struct perf_decoder *decoder, const struct perf_timed_record *timed)
{
    struct cursor c = cursor_over(timed->record.body);
    uint32_t pid = (uint32_t)cursor_u64(&c), tid = cursor_u32(&c);
    if (c.overrun)
        return false;
    if (tid == 0 || pid == STACK_UNKNOWN_PID)
        return true;
    tasks_describe_thread(&decoder->trace->tasks, LIFE_ENDS, decoder->now, pid, tid);
    struct perf_process *process = perf_process_at(decoder, process_of(decoder, pid));
    process->ended |= pid == tid;
    process->ended_at = decoder->now;
    return true;
}

static bool is_anonymous(struct bytes path)
{
    static const char *const starts[] = {"//anon",  "/dev/zero", "/anon_hugepage", "/SYSV",
                                         "/memfd:", "[stack",    "[heap]",         "[anon"};
    for (size_t i = 0; i < ARRAY_COUNT(starts); i++) {
        if (bytes_start_with(path, bytes_of(starts[i])))
            return true;
    }
    return path.size == 0;
}

static void take_identity(struct perf_decoder *decoder, uint16_t misc, struct cursor *c,
                          struct perf_mapping *mapping)
{
    uint32_t first = cursor_u32(c);
    if (misc & MISC_MMAP_BUILD_ID) {
        struct bytes id = cursor_bytes(c, PERF_BUILD_ID_SIZE);
        id.size = MIN(id.size, (uint8_t)first);
        if (id.size > 0)
            mapping->build_id =
                pool_intern(&decoder->trace->text, bytes_of(debug_id_from_build_id(id).text));
    } else {
        mapping->inode.device = makedev(first, cursor_u32(c));
        mapping->inode.number = cursor_u64(c);
        mapping->inode.generation = cursor_u64(c);
    }
    cursor_skip(c, 2 * sizeof(uint32_t));
}

// The kernel's path ends with the name of a symbol, and its offset is that symbol's address.
static void anchor_kernel(struct perf_decoder *decoder, struct bytes *path,
                          struct perf_mapping *mapping)
{
    uint64_t end = mapping->start + mapping->range.size, anchor = mapping->range.offset;
    decoder->kernel_mapping = (uint32_t)decoder->mappings.count + 1;
    decoder->kernel_anchor = NULL;
    if (anchor != 0 && anchor < end) {
        decoder->kernel_anchor =
            arena_text(&decoder->header->arena, *path) + strlen(PERF_KERNEL_NAME);
        mapping->start = anchor;
        mapping->range.size = end - anchor;
    }
    *path = bytes_of(PERF_KERNEL_NAME);
}

static void add_mapping(struct perf_decoder *decoder, uint32_t space, struct bytes path,
                        struct perf_mapping mapping)
{
    struct trace *trace = decoder->trace;
    mapping.path = pool_intern(&decoder->header->paths, path);
    struct image image = {
        .base = mapping.start,
        .size = mapping.range.size,
        .origin = mapping.is_kernel ? 0 : mapping.range.offset,
        .name = pool_intern(&trace->text, text_base_name(path)),
        .debug_file = pool_intern(&trace->text, path),
        .mapping = (uint32_t)decoder->mappings.count,
    };
    VECTOR_PUSH(&decoder->mappings, mapping);
    images_describe(&trace->images, LIFE_BEGINS, decoder->now, space, image);
}

static bool decode_mmap(struct perf_decoder *decoder, const struct perf_timed_record *timed)
{
    const struct perf_record *record = &timed->record;
    unsigned mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
    struct cursor c = cursor_over(record->body);
    uint32_t pid = (uint32_t)cursor_u64(&c);
    struct perf_mapping mapping = {.time = decoder->now,
                                   .is_kernel = mode == PERF_RECORD_MISC_KERNEL};
    mapping.start = cursor_u64(&c);
    uint64_t size = cursor_u64(&c);
    mapping.range.size = MIN(size, UINT64_MAX - mapping.start);
    mapping.range.offset = cursor_u64(&c);
    if (record->type == PERF_RECORD_MMAP2)
        take_identity(decoder, record->misc, &c, &mapping);
    struct bytes path = cursor_string(&c);
    if (c.overrun)
        return false;
    if (mode > PERF_RECORD_MISC_USER || (!mapping.is_kernel && pid == STACK_UNKNOWN_PID))
        return true;
    if (mapping.is_kernel && bytes_start_with(path, bytes_of(PERF_KERNEL_NAME)))
        anchor_kernel(decoder, &path, &mapping);

    uint32_t space = mapping.is_kernel ? KERNEL_SPACE : process_of(decoder, pid);
    bool is_code = !(record->misc & PERF_RECORD_MISC_MMAP_DATA);
    images_unmap(&decoder->trace->images, decoder->now, space, mapping.start, mapping.range.size);
    if (!mapping.is_kernel) {
        struct perf_process *process = perf_process_at(decoder, space);
        process->has_mappings = true;
        process->has_anonymous_code |= is_code && is_anonymous(path);
        // The vDSO is the last code that execve maps, so a file after it is the program's doing.
        if (process->has_vdso && is_code && !is_anonymous(path) && path.data[0] == '/')
            process->replaced = 0;
        process->has_vdso |= bytes_equal(path, bytes_of("[vdso]"));
    }
    if (is_code && !is_anonymous(path))
        add_mapping(decoder, space, path, mapping);
    return true;
}

// Code that the kernel made as it ran, such as a BPF program.
static bool decode_kernel_symbol(struct perf_decoder *decoder,
                                 const struct perf_timed_record *timed)
{
    struct trace *trace = decoder->trace;
    struct cursor c = cursor_over(timed->record.body);
    struct method method = {.start = cursor_u64(&c)};
    method.size = cursor_u32(&c);
    bool is_bpf = cursor_u16(&c) == PERF_RECORD_KSYMBOL_TYPE_BPF;
    bool ends = cursor_u16(&c) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
    method.name = pool_intern(&trace->text, cursor_string(&c));
    method.module = pool_intern(&trace->text, bytes_of(is_bpf ? "[bpf]" : PERF_KERNEL_NAME));
    if (!c.overrun)
        methods_describe(&trace->methods, ends ? LIFE_ENDS : LIFE_BEGINS, decoder->now,
                         KERNEL_SPACE, method);
    return !c.overrun;
}

static bool decode_loss(struct perf_decoder *decoder, const struct perf_timed_record *timed)
{
    struct cursor c = cursor_over(timed->record.body);
    if (timed->record.type == PERF_RECORD_LOST && cursor_skip(&c, sizeof(uint64_t)))
        decoder->lost_records += cursor_u64(&c);
    else if (!(timed->record.misc & MISC_FILTERED_BY_BPF))
        decoder->lost_samples += cursor_u64(&c);
    return !c.overrun;
}

static bool (*const decoders[])(struct perf_decoder *, const struct perf_timed_record *) = {
    [PERF_RECORD_MMAP] = decode_mmap,
    [PERF_RECORD_LOST] = decode_loss,
    [PERF_RECORD_COMM] = decode_comm,
    [PERF_RECORD_EXIT] = decode_exit,
    [PERF_RECORD_FORK] = decode_fork,
    [PERF_RECORD_SAMPLE] = perf_decode_sample,
    [PERF_RECORD_MMAP2] = decode_mmap,
    [PERF_RECORD_LOST_SAMPLES] = decode_loss,
    [PERF_RECORD_KSYMBOL] = decode_kernel_symbol,
    [RECORD_DEFERRED_CHAIN] = perf_decode_deferred,
};

bool perf_decodes(uint32_t type)
{
    return type < ARRAY_COUNT(decoders) && decoders[type];
}

void perf_decode(void *context, const struct perf_timed_record *timed)
{
    struct perf_decoder *decoder = context;
    struct trace_facts *facts = &decoder->trace->facts;
    if (timed->time > LONGEST_RECORDING) {
        facts->damaged_events++;
        return;
    }
    decoder->first_time = decoder->first_time ?: timed->time;
    decoder->now = MAX(decoder->now, (int64_t)timed->time - (int64_t)decoder->first_time);
    if (!decoders[timed->record.type](decoder, timed))
        facts->damaged_events++;
}
