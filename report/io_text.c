#include "base/deadline.h"
#include "base/text.h"
#include "report/io.h"
#include "report/page.h"

#include <stdio.h>

#define TOP_ROWS 5
#define TOP_FAULT_ROWS 3

static struct page_word size_cell(uint64_t size)
{
    return size ? page_size(size) : (struct page_word){"-"};
}

static struct page_word time_cell(const struct io_totals *totals, int64_t time)
{
    struct page_word word = {"-"};
    if (totals->finished > 0)
        snprintf(word.text, sizeof(word.text), "%.1f", (double)time / MILLISECOND);
    return word;
}

static void write_columns(struct report_sink *sink, enum io_layer layer, const char *const cells[5],
                          const char *name)
{
    SCOPED(buffer_deinit) struct buffer lead = {0};
    if (layer == IO_DISK)
        buffer_printf(&lead, "  %10s", cells[0]);
    buffer_printf(&lead, "%12s %7s %10s", cells[1], cells[2], cells[3]);
    if (layer != IO_FAULTS)
        buffer_printf(&lead, " %10s", cells[4]);
    buffer_add_text(&lead, "  ");
    page_line(sink, buffer_text(&lead), name);
}

static void write_row(struct report_sink *sink, enum io_layer layer, const struct io_totals *totals,
                      const char *name)
{
    struct page_word words[] = {
        time_cell(totals, totals->service), time_cell(totals, totals->elapsed),
        page_count(totals->requests),       size_cell(totals->bytes[IO_READ]),
        size_cell(totals->bytes[IO_WRITE]),
    };
    const char *const cells[] = {words[0].text, words[1].text, words[2].text, words[3].text,
                                 words[4].text};
    write_columns(sink, layer, cells, name);
}

static void write_header(struct report_sink *sink, enum io_layer layer, const char *name)
{
    static const char *const cells[] = {"Service ms", "Elapsed ms", "Count", "Read", "Written"};
    buffer_add_u8(&sink->pending, '\n');
    write_columns(sink, layer, cells, name);
}

static void write_rest(struct report_sink *sink, size_t count, size_t shown)
{
    if (count > shown)
        page_paragraph(sink, "  ", "and %s more", page_count(count - shown).text);
}

static void write_table(const struct report *report, enum io_layer layer, enum io_grouping grouping,
                        struct report_sink *sink)
{
    const io_groups *groups = &report->analyses->io.layers[layer].groups[grouping];
    write_header(sink, layer, grouping == IO_BY_PROCESS ? "Process" : "Operation");
    for (size_t place = 0; place < MIN(groups->count, TOP_ROWS); place++) {
        const struct io_group *group = &groups->items[place];
        write_row(sink, layer, &group->totals,
                  grouping == IO_BY_PROCESS ? label_of_process(report, group->process).text
                                            : io_operation_name(group->operation));
    }
    write_rest(sink, groups->count, TOP_ROWS);
}

// A path needs a line of its own.
static void write_files(const struct report *report, enum io_layer layer, struct report_sink *sink)
{
    const struct io_facts *facts = &report->analyses->io;
    const io_groups *groups = &facts->layers[layer].groups[IO_BY_FILE];
    size_t most = layer == IO_FAULTS ? TOP_FAULT_ROWS : TOP_ROWS;
    write_header(sink, layer, "Process and file");
    for (size_t place = 0; place < MIN(groups->count, most); place++) {
        const struct io_group *group = &groups->items[place];
        const struct io_totals *totals = &group->totals;
        bool only_flushes = layer == IO_DISK && totals->counts[IO_FLUSH] == totals->requests;
        write_row(sink, layer, totals, label_of_process(report, group->process).text);
        page_line(sink, "              ",
                  io_file_name(facts, group->key)
                      ?: only_flushes ? "[flushes of the whole disk]"
                                      : "[unknown file]");
    }
    write_rest(sink, groups->count, most);
}

static void write_summary(enum io_layer layer, const struct io_totals *totals,
                          struct report_sink *sink)
{
    if (layer == IO_FAULTS) {
        page_paragraph(sink, "  ", "%s read %s, for which threads waited %s.",
                       page_things(totals->requests, "fault").text,
                       page_size(totals->bytes[IO_READ]).text, page_time(totals->elapsed).text);
        return;
    }
    SCOPED(buffer_deinit) struct buffer text = {0};
    if (layer == IO_FILES)
        buffer_printf(&text, "%s, with ", page_things(totals->requests, "operation").text);
    buffer_printf(
        &text, "%s (%s), %s (%s) and %s flush%s.",
        page_things(totals->counts[IO_READ], "read").text, page_size(totals->bytes[IO_READ]).text,
        page_things(totals->counts[IO_WRITE], "write").text,
        page_size(totals->bytes[IO_WRITE]).text, page_count(totals->counts[IO_FLUSH]).text,
        totals->counts[IO_FLUSH] == 1 ? "" : "es");
    if (totals->failed > 0)
        buffer_printf(&text, " %s failed.", page_count(totals->failed).text);
    if (totals->unfinished > 0)
        buffer_printf(&text, " The trace has no end, and so no time, for %s.",
                      page_things(totals->unfinished, "request").text);
    page_paragraph(sink, "  ", "%s", buffer_text(&text));
}

static void write_disks(const struct report *report, struct report_sink *sink)
{
    const struct io_facts *facts = &report->analyses->io;
    const struct io_layer_facts *layer = &facts->layers[IO_DISK];
    for (size_t place = 0; place < MIN(facts->disks.count, TOP_ROWS); place++)
        page_paragraph(sink, "  ", "Disk %u was busy for %s.",
                       layer->groups[IO_BY_DISK].items[place].key,
                       page_time(facts->disks.items[place].busy).text);
    write_rest(sink, facts->disks.count, TOP_ROWS);
    SCOPED(buffer_deinit) struct buffer text = {0};
    VECTOR_FOR (group, &layer->groups[IO_BY_PRIORITY])
        buffer_printf(&text, "%s%s %s", text.size ? ", " : "",
                      page_count(group->totals.requests).text,
                      io_priority_name(group->key) ?: "unknown");
    page_paragraph(sink, "  ", "Priorities: %s.", buffer_text(&text));
    page_paragraph(sink, "  ", "Elapsed time is service time plus time queued behind others.");
}

static void write_slowest(const struct report *report, enum io_layer layer,
                          const struct io_request *request, struct report_sink *sink)
{
    AUTO_FREE char *what = report_io_describe(report, layer, request);
    buffer_add_u8(&sink->pending, '\n');
    page_paragraph(sink, "  ", "The slowest took %s, from %s: a %s.",
                   page_time(span_length(request->span)).text, page_moment(request->span.from).text,
                   what);
    if (request->stack != 0)
        page_line(sink, "  It came from ", label_of_caller(report, request->stack).text);
}

void report_io_text(const struct report *report, struct report_sink *sink)
{
    static const char *const headings[IO_LAYER_COUNT] = {
        [IO_DISK] = "Disk I/O", [IO_FILES] = "File I/O", [IO_FAULTS] = "Hard faults"};
    for (enum io_layer layer = 0; layer < IO_LAYER_COUNT; layer++) {
        const struct io_layer_facts *facts = &report->analyses->io.layers[layer];
        if (facts->totals.requests + facts->totals.unfinished == 0)
            continue;
        page_heading(sink, headings[layer]);
        write_summary(layer, &facts->totals, sink);
        if (facts->totals.requests == 0)
            continue;
        if (layer == IO_DISK)
            write_disks(report, sink);
        if (layer == IO_FILES)
            write_table(report, layer, IO_BY_OPERATION, sink);
        if (layer != IO_FAULTS)
            write_table(report, layer, IO_BY_PROCESS, sink);
        write_files(report, layer, sink);
        if (facts->slowest.count > 0 && layer != IO_FAULTS)
            write_slowest(report, layer, &facts->slowest.items[0], sink);
    }
}
