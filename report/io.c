// The section on disk and file I/O, and its JSON.
#include "report/io.h"

static void write_totals(struct json_writer *json, enum io_layer layer,
                         const struct io_totals *totals)
{
    if (layer == IO_FAULTS) {
        json_count(json, "faults", totals->requests);
        json_count(json, "bytes", totals->bytes[IO_READ]);
    } else {
        json_count(json, "reads", totals->counts[IO_READ]);
        json_count(json, "read_bytes", totals->bytes[IO_READ]);
        json_count(json, "writes", totals->counts[IO_WRITE]);
        json_count(json, "write_bytes", totals->bytes[IO_WRITE]);
        json_count(json, "flushes", totals->counts[IO_FLUSH]);
        json_count(json, "unfinished", totals->unfinished);
    }
    if (layer == IO_FILES) {
        json_count(json, "count", totals->requests);
        json_count(json, "failed", totals->failed);
    }
    bool is_timed = totals->finished > 0 || totals->unfinished == 0;
    label_json_time_if(json, "elapsed_ms", is_timed, totals->elapsed);
    if (layer == IO_DISK)
        label_json_time_if(json, "service_ms", is_timed, totals->service);
    label_json_time_if(json, "max_ms", totals->finished > 0, totals->longest);
}

static void write_priorities(struct json_writer *json, const struct io_totals *totals)
{
    json_open_array(json, "priorities");
    for (enum io_priority priority = IO_PRIORITY_VERY_LOW; priority < IO_PRIORITY_COUNT;
         priority++) {
        if (totals->priorities & 1U << priority)
            json_text(json, NULL, io_priority_name(priority));
    }
    json_close_array(json);
}

static void write_group_key(const struct report *report, struct json_writer *json,
                            enum io_grouping grouping, const struct io_group *group)
{
    if (grouping <= IO_BY_STACK)
        label_json_process(report, json, group->process);
    if (grouping == IO_BY_FILE)
        json_text(json, "file", io_file_name(&report->analyses->io, group->key));
    if (grouping == IO_BY_STACK || grouping == IO_BY_OPERATION)
        json_text(json, "operation", io_operation_name(group->operation));
    if (grouping == IO_BY_STACK)
        label_json_stack(report, json, "stack", group->key);
    if (grouping == IO_BY_PRIORITY)
        json_text(json, "priority", io_priority_name(group->key));
    if (grouping == IO_BY_DISK)
        json_count(json, "disk", group->key);
}

static void write_groups(const struct report *report, struct json_writer *json, enum io_layer layer,
                         enum io_grouping grouping, struct report_sink *sink)
{
    static const char *const keys[IO_GROUPING_COUNT] = {
        [IO_BY_PROCESS] = "processes",    [IO_BY_FILE] = "files",          [IO_BY_STACK] = "stacks",
        [IO_BY_OPERATION] = "operations", [IO_BY_PRIORITY] = "priorities", [IO_BY_DISK] = "disks",
    };
    const struct io_facts *facts = &report->analyses->io;
    const io_groups *groups = &facts->layers[layer].groups[grouping];
    json_open_array(json, keys[grouping]);
    for (size_t place = 0; place < groups->count; place++) {
        const struct io_group *group = &groups->items[place];
        json_open_object(json, NULL);
        write_group_key(report, json, grouping, group);
        write_totals(json, layer, &group->totals);
        if (layer == IO_DISK && grouping <= IO_BY_STACK)
            write_priorities(json, &group->totals);
        if (grouping == IO_BY_DISK)
            label_json_time(json, "busy_ms", facts->disks.items[place].busy);
        json_close_object(json);
        report_sink_drain(sink);
    }
    json_close_array(json);
}

void report_io_json_request(const struct report *report, struct json_writer *json,
                            enum io_layer layer, const struct io_request *request)
{
    bool is_finished = request->state == IO_FINISHED;
    json_open_object(json, NULL);
    label_json_process(report, json, request->process);
    json_count_if(json, "tid", request->thread != 0,
                  report->trace->tasks.threads.items[request->thread].tid);
    json_text(json, "operation", io_operation_name(request->operation));
    json_text(json, "file", io_file_name(&report->analyses->io, request->file));
    json_count_if(json, "bytes",
                  request->operation <= IO_WRITE && (is_finished || layer != IO_DISK),
                  request->bytes);
    label_json_time(json, "start_ms", request->span.from);
    label_json_time_if(json, "elapsed_ms", is_finished, span_length(request->span));
    if (layer == IO_DISK) {
        label_json_time_if(json, "service_ms", is_finished, request->service);
        json_count_if(json, "disk", is_finished, request->disk);
        json_text(json, "priority", io_priority_name(request->priority));
    }
    label_json_stack(report, json, "stack", request->stack);
    json_close_object(json);
}

static void write_json(const struct report *report, struct json_writer *json,
                       struct report_sink *sink)
{
    static const struct {
        const char *key;
        enum io_grouping last_grouping;
    } layers[IO_LAYER_COUNT] = {
        [IO_DISK] = {"disk", IO_BY_DISK},
        [IO_FILES] = {"file_io", IO_BY_OPERATION},
        [IO_FAULTS] = {"hard_faults", IO_BY_STACK},
    };
    for (enum io_layer layer = 0; layer < IO_LAYER_COUNT; layer++) {
        const struct io_layer_facts *facts = &report->analyses->io.layers[layer];
        if (!facts->is_recorded) {
            json_null(json, layers[layer].key);
            continue;
        }
        json_open_object(json, layers[layer].key);
        write_totals(json, layer, &facts->totals);
        for (enum io_grouping grouping = 0; grouping <= layers[layer].last_grouping; grouping++)
            write_groups(report, json, layer, grouping, sink);
        json_open_array(json, "slowest");
        VECTOR_FOR (request, &facts->slowest)
            report_io_json_request(report, json, layer, request);
        json_close_array(json);
        json_close_object(json);
    }
}

const struct report_section report_io_section = {report_io_find, report_io_text, write_json};
