#include "trace/io_requests.h"

#include "base/text.h"

#define SYSTEM_PID 4
#define NO_ONE_LETTER '?'

const char *io_operation_name(enum io_operation operation)
{
    static const char *const names[IO_OPERATION_COUNT] = {
        [IO_READ] = "read",       [IO_WRITE] = "write",   [IO_FLUSH] = "flush",
        [IO_CREATE] = "create",   [IO_QUERY] = "query",   [IO_SET_INFORMATION] = "set information",
        [IO_DELETE] = "delete",   [IO_RENAME] = "rename", [IO_LIST_DIRECTORY] = "list directory",
        [IO_CLEANUP] = "cleanup", [IO_CLOSE] = "close",
    };
    return names[operation];
}

const char *io_priority_name(enum io_priority priority)
{
    static const char *const names[IO_PRIORITY_COUNT] = {NULL,     "very low", "low",
                                                         "normal", "high",     "critical"};
    return names[priority];
}

void io_infer_drive_letters(struct io *io)
{
    struct file_names *names = &io->names;
    if (names->mappings.count > 0 || names->partitions.count == 0)
        return;
    AUTO_VECTOR VECTOR(char) letters = {0}; // Of each volume, by its id among the paths.
    AUTO_FREE uint32_t *volumes = NEW_ARRAY(uint32_t, pool_id_limit(&names->paths));
    struct spill *records = &io->tables[IO_DISK].records;
    for (uint64_t number = 0; number < records->count; number++) {
        const struct io_record *record = spill_read(records, number);
        uint32_t path = file_names_path(names, record->slot);
        uint32_t volume = volumes[path] =
            volumes[path] ?: pool_intern(&names->paths, file_names_volume(names, path));
        char letter = file_names_drive_at(names, record->disk, record->offset);
        VECTOR_PAD_TO(&letters, (size_t)volume + 1);
        char *known = &letters.items[volume];
        if (letter == 0 || (*known != 0 && *known != letter))
            letter = NO_ONE_LETTER;
        *known = letter;
    }
    for (uint32_t volume = 1; volume < letters.count; volume++) {
        const char root[] = {letters.items[volume], ':', '\\', 0};
        if (root[0] != 0 && root[0] != NO_ONE_LETTER)
            file_names_add_mapping(
                names, (struct volume_mapping){volume, pool_intern(&names->paths, bytes_of(root))});
    }
}

// Windows ignores case in paths, and programs open one file by many spellings.
static uint32_t add_file(const struct file_names *names, struct io_facts *facts, uint32_t path)
{
    SCOPED(buffer_deinit) struct buffer name = {0};
    SCOPED(buffer_deinit) struct buffer folded = {0};
    file_names_add_dos_path(names, path, &name);
    text_add_lower(&folded, buffer_bytes(&name));
    uint32_t file = pool_intern(&facts->folded_names, buffer_bytes(&folded));
    VECTOR_PAD_TO(&facts->names, (size_t)file + 1);
    if (!facts->names.items[file])
        facts->names.items[file] = memory_printf("%s", buffer_text(&name));
    return file;
}

static uint32_t file_of(const struct file_names *names, struct io_facts *facts,
                        const struct io_record *record)
{
    uint32_t path = file_names_path(names, record->slot) ?: record->opened_as;
    if (path == 0)
        return 0;
    VECTOR_PAD_TO(&facts->file_of_path, (size_t)path + 1);
    uint32_t *file = &facts->file_of_path.items[path];
    return *file = *file ?: add_file(names, facts, path);
}

struct span io_record_extent(const struct analysis *analysis, const struct io_record *record)
{
    int64_t end = record->state == IO_OPEN ? analysis->trace->facts.duration : record->span.to;
    return (struct span){record->span.from, MAX(end, record->span.from + 1)};
}

bool io_takes(const struct analysis *analysis, const struct io_record *record)
{
    const struct trace_filter *filter = analysis->filter;
    bool takes_issuer = record->thread != 0 ? analysis->takes_thread[record->thread]
                                            : filter->processes.count + filter->tids.count == 0;
    return takes_issuer && io_clipped(analysis, io_record_extent(analysis, record)) > 0;
}

// The kernel's workers pass requests among themselves, and any of their stacks is System's work.
static bool is_relayed(const struct tasks *tasks, const struct io_record *record)
{
    uint32_t process = tasks->threads.items[record->thread].process;
    return record->starter != 0 && record->starter != record->thread &&
           (tasks->threads.items[record->starter].process != process ||
            tasks->processes.items[process].pid != SYSTEM_PID);
}

struct io_request io_request_of(struct analysis *analysis, struct io_facts *facts,
                                const struct io_record *record)
{
    const struct trace *trace = analysis->trace;
    bool relayed = is_relayed(&trace->tasks, record);
    return (struct io_request){
        .span = record->state == IO_OPEN ? io_record_extent(analysis, record) : record->span,
        .service = record->service,
        .thread = record->thread,
        .process = trace->tasks.threads.items[record->thread].process,
        .file = file_of(&trace->io.names, facts, record),
        .stack = relayed ? 0 : analysis_stack(analysis, record->ticket),
        .bytes = record->bytes,
        .disk = record->disk,
        .operation = record->operation,
        .priority = record->priority,
        .state = record->state,
        .failed = record->failed,
        .is_relayed = relayed,
    };
}

void io_find(struct analysis *analysis, struct io_facts *facts, enum io_layer layer,
             struct span span, io_requests *found)
{
    struct spill *records = &analysis->trace->io.tables[layer].records;
    const struct io_layer_facts *of_layer = &facts->layers[layer];
    for (size_t block = 0; block < of_layer->blocks.count; block++) {
        if (span_length(span_overlap(span, of_layer->blocks.items[block])) == 0)
            continue;
        uint64_t end = MIN((block + 1) * IO_BLOCK_SIZE, records->count);
        for (uint64_t number = block * IO_BLOCK_SIZE; number < end; number++) {
            const struct io_record *record = spill_read(records, number);
            if (record->state != IO_END_LOST && io_takes(analysis, record) &&
                span_length(span_overlap(span, io_record_extent(analysis, record))) > 0)
                VECTOR_PUSH(found, io_request_of(analysis, facts, record));
        }
    }
}
