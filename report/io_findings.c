#include "base/deadline.h"
#include "report/io.h"
#include "report/page.h"

#define SLOW_REQUEST (500 * MILLISECOND)
#define LONG_STRETCH (3 * SECOND)

char *report_io_describe(const struct report *report, enum io_layer layer,
                         const struct io_request *request)
{
    SCOPED(buffer_deinit) struct buffer text = {0};
    const char *file = io_file_name(&report->analyses->io, request->file);
    if (layer == IO_FAULTS)
        buffer_add_text(&text, "hard fault");
    else
        buffer_printf(&text, "%s %s", layer == IO_DISK ? "disk" : "file",
                      io_operation_name(request->operation));
    if (file)
        buffer_printf(&text, " on %s", file);
    if (request->thread != 0)
        buffer_printf(&text, " by %s", label_of_thread(report, request->thread).text);
    if (request->priority != IO_PRIORITY_UNKNOWN && request->priority != IO_PRIORITY_NORMAL)
        buffer_printf(&text, " at %s priority", io_priority_name(request->priority));
    return memory_printf("%s", buffer_text(&text));
}

// Windows holds such requests back on purpose.
static bool is_background(const struct io_request *request)
{
    return request->priority == IO_PRIORITY_VERY_LOW || request->priority == IO_PRIORITY_LOW;
}

// Reading a pipe or mailslot waits for its writer.
static bool waits_for_a_peer(const struct report *report, const struct io_request *request)
{
    const char *file = io_file_name(&report->analyses->io, request->file);
    return !file || strcasestr(file, "\\Device\\NamedPipe") ||
           strcasestr(file, "\\Device\\Mailslot");
}

// A slow disk request makes the file operation and the fault above it slow too.
static bool is_explained(const struct report *report, enum io_layer layer,
                         const struct io_request *request)
{
    for (enum io_layer lower = 0; lower < layer; lower++) {
        VECTOR_FOR (other, &report->analyses->io.layers[lower].slowest) {
            if (span_length(span_overlap(other->span, request->span)) >= SLOW_REQUEST)
                return true;
        }
    }
    return false;
}

static void add_slow_request(const struct report *report, enum io_layer layer,
                             const struct io_request *request, struct findings *findings)
{
    SCOPED(buffer_deinit) struct buffer more = {0};
    int64_t elapsed = span_length(request->span);
    if (layer == IO_DISK && request->service < elapsed / 2)
        buffer_printf(&more, " For %s of that, the disk was serving other requests.",
                      page_time(elapsed - request->service).text);
    if (request->stack != 0)
        buffer_printf(&more, " It came from %s.", label_of_caller(report, request->stack).text);
    AUTO_FREE char *what = report_io_describe(report, layer, request);
    findings_add(findings, "slow_io", request->span, elapsed, "A %s took %s, from %s.%s", what,
                 page_time(elapsed).text, page_moment(request->span.from).text, buffer_text(&more));
    findings_set_thread(findings, request->thread);
}

static void find_slow_request(const struct report *report, enum io_layer layer,
                              struct findings *findings)
{
    VECTOR_FOR (request, &report->analyses->io.layers[layer].slowest) {
        if (span_length(request->span) >= SLOW_REQUEST && !is_background(request) &&
            !(layer == IO_FILES && waits_for_a_peer(report, request)) &&
            !is_explained(report, layer, request)) {
            add_slow_request(report, layer, request, findings);
            return;
        }
    }
}

static void find_busy_disks(const struct report *report, struct findings *findings)
{
    const struct io_facts *facts = &report->analyses->io;
    for (size_t place = 0; place < facts->disks.count; place++) {
        const struct disk_use *disk = &facts->disks.items[place];
        struct span span = disk->longest.span;
        if (span_length(span) < LONG_STRETCH)
            continue;
        const char *file = io_file_name(facts, disk->file);
        findings_add(findings, "saturated_disk", span, disk->longest.busy,
                     "Disk %u was busy for %s of the %s from %s. Its heaviest user was %s%s%s.",
                     facts->layers[IO_DISK].groups[IO_BY_DISK].items[place].key,
                     page_share((uint64_t)disk->longest.busy, (uint64_t)span_length(span)).text,
                     page_time(span_length(span)).text, page_moment(span.from).text,
                     label_of_process(report, disk->process).text, file ? ", on " : "", file ?: "");
    }
}

void report_io_find(const struct report *report, struct findings *findings)
{
    for (enum io_layer layer = 0; layer < IO_LAYER_COUNT; layer++)
        find_slow_request(report, layer, findings);
    find_busy_disks(report, findings);
}
