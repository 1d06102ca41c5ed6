// perf-PID.map, in which a runtime lists the code that it compiled: "START SIZE NAME" in hex.
#include "base/deadline.h"
#include "base/file.h"
#include "base/text.h"
#include "trace/perf/machine.h"

#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#define SIZE_LIMIT GIB

// How far the recording's times may be from those of files.
#define CLOCK_DOUBT (30 * SECOND)

// A JVM writes its map when it is asked to, after the recording.
#define LATEST_DUMP (10 * MINUTE)

struct map_line {
    uint64_t start, end;
    uint32_t name;
};

typedef VECTOR(struct map_line) map_lines;

static struct bytes take_word(struct bytes *rest)
{
    size_t size = 0;
    while (size < rest->size && rest->data[size] != ' ' && rest->data[size] != '\t')
        size++;
    struct bytes word = {rest->data, size};
    *rest = text_trim((struct bytes){rest->data + size, rest->size - size});
    return word;
}

static void add_line(struct trace *trace, struct bytes line, map_lines *lines)
{
    uint64_t start, size;
    line = text_trim(line);
    if (text_parse_hex(take_word(&line), &start) && text_parse_hex(take_word(&line), &size) &&
        line.size > 0 && start + size > start)
        VECTOR_PUSH(lines, (struct map_line){start, start + size, pool_intern(&trace->text, line)});
}

static int by_start(const void *left_item, const void *right_item)
{
    const struct map_line *left = left_item, *right = right_item;
    return COMPARE(left->start, right->start);
}

static void add_code(struct trace *trace, uint32_t process, struct map_line code)
{
    if (code.start < code.end)
        methods_describe(
            &trace->methods, LIFE_BEGINS, INT64_MIN, process,
            (struct method){.start = code.start, .size = code.end - code.start, .name = code.name});
}

// Runtimes use memory again, and the map has no times. So code that has two names gets neither.
// Returns whether there is any.
static bool add_undisputed(struct trace *trace, uint32_t process, map_lines *lines)
{
    VECTOR_SORT(lines, by_start);
    struct map_line furthest = {0};
    uint64_t dispute_end = 0; // How far the lines so far reach with another name than its.
    bool has_dispute = false;
    for (size_t i = 0; i < lines->count; i++) {
        struct map_line line = lines->items[i];
        if (line.name != furthest.name)
            dispute_end = MAX(dispute_end, MIN(line.end, furthest.end));
        if (line.end > furthest.end)
            furthest = line;
        has_dispute |= dispute_end > line.start;
        uint64_t next = i + 1 < lines->count ? lines->items[i + 1].start : UINT64_MAX;
        add_code(trace, process, (struct map_line){line.start, MIN(dispute_end, next), 0});
        add_code(trace, process,
                 (struct map_line){MAX(line.start, dispute_end), MIN(furthest.end, next),
                                   furthest.name});
    }
    return has_dispute;
}

static void read_map(struct trace *trace, uint32_t process, const char *path)
{
    SCOPED(buffer_deinit) struct buffer text = {0};
    struct error err;
    if (file_read_text(path, SIZE_LIMIT, &err, &text) != STATUS_OK) {
        trace_add_note(trace, "%s, so it was not used.", err.message);
        return;
    }
    AUTO_VECTOR map_lines lines = {0};
    for (size_t start = 0, end = 0; start < text.size; start = ++end) {
        while (end < text.size && text.data[end] != '\n' && text.data[end] != '\r')
            end++;
        add_line(trace, (struct bytes){text.data + start, end - start}, &lines);
    }
    if (add_undisputed(trace, process, &lines))
        trace_add_note(trace,
                       "%s gives some addresses several names and no times, so code there is "
                       "shown as '[jit]!?'. A jitdump with 'perf inject --jit' has the times.",
                       path);
}

// Whether the process that now has this pid began before `time`, on the clock of the boot.
static bool runs_since(uint32_t pid, int64_t time)
{
    AUTO_FREE char *path = memory_printf("/proc/%u/stat", pid);
    AUTO_CLOSE int fd = -1;
    char fields[1024] = "";
    uint64_t ticks;
    if (file_open_regular(path, &(struct error){""}, &fd, &ticks) != STATUS_OK ||
        read(fd, fields, sizeof(fields) - 1) <= 0)
        return false;
    // The start is the 20th field after the name.
    struct bytes rest = bytes_of(strrchr(fields, ')') ?: "");
    for (int i = 0; i < 20; i++)
        take_word(&rest);
    return text_parse_decimal(take_word(&rest), &ticks) &&
           wall_clock_now() - monotonic_now() + (int64_t)ticks * (SECOND / sysconf(_SC_CLK_TCK)) <=
               time;
}

// Anyone may write in /tmp, and maps stay there while pids are used again.
static const char *objection(const struct perf_machine *machine, uint32_t number,
                             const struct stat *facts)
{
    struct perf_decoder *decoder = machine->decoder;
    const struct perf_process *process = perf_process_at(decoder, number);
    int64_t written = perf_nanoseconds(facts->st_mtim) - machine->started_at;
    if (machine->is_other_host)
        return "the recording is from another machine";
    if (!S_ISREG(facts->st_mode) ||
        (facts->st_uid != 0 && facts->st_uid != geteuid() && facts->st_uid != machine->owner))
        return "it is a link or another user's file";
    if (written + CLOCK_DOUBT <
        (process->began ? process->began_at : -(int64_t)decoder->first_time))
        return "it is older than its process";
    bool is_late = process->ended
                       ? written > process->ended_at + CLOCK_DOUBT
                       : written > decoder->now + LATEST_DUMP &&
                             !runs_since(decoder->trace->tasks.processes.items[number].pid,
                                         machine->started_at + decoder->now);
    return is_late ? "it was written long after the recording" : NULL;
}

static void find_map(const struct perf_machine *machine, uint32_t process, const char *folder)
{
    struct trace *trace = machine->decoder->trace;
    uint32_t pid = trace->tasks.processes.items[process].pid;
    const char *const folders[] = {folder, "/tmp"};
    for (size_t i = 0; i < ARRAY_COUNT(folders); i++) {
        AUTO_FREE char *path = memory_printf("%s/perf-%u.map", folders[i], pid);
        struct stat of_folder, facts;
        if (stat(folders[i], &of_folder) != 0 || lstat(path, &facts) != 0)
            continue;
        const char *reason =
            i > 0 || (of_folder.st_mode & S_IWOTH) ? objection(machine, process, &facts) : NULL;
        if (reason)
            trace_add_note(trace,
                           "%s was not used, since %s. If it is the right one, put it and the "
                           "recording in a folder of your own.",
                           path, reason);
        else
            read_map(trace, process, path);
        return;
    }
}

void perf_read_jit_maps(const struct perf_machine *machine, const char *recording)
{
    struct perf_decoder *decoder = machine->decoder;
    AUTO_FREE char *copy = memory_copy_text(recording);
    const char *folder = dirname(copy);
    SCOPED(map_deinit) struct map served = {0};
    // The map is from the last program that had the pid and compiled anything.
    for (uint32_t number = (uint32_t)decoder->processes.count; number-- > 1;) {
        if (decoder->processes.items[number].has_anonymous_code &&
            map_get_or_put(&served, decoder->trace->tasks.processes.items[number].pid, number) ==
                number)
            find_map(machine, number, folder);
    }
}
