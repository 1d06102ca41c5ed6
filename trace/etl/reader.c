#include "trace/etl/reader.h"

#include "trace/etl/decoder.h"
#include "trace/etl/merge.h"

struct reader {
    struct etl_decoder decoder;
    const struct trace_observer *observer;
    uint64_t total_size;
};

static void on_event(void *context, const struct etl_event *event)
{
    struct reader *reader = context;
    if (!etl_kind_of(event)->decode(&reader->decoder, event))
        reader->decoder.trace->facts.damaged_events++;
}

static enum status on_buffer(void *context, uint64_t bytes_read, struct error *err)
{
    const struct reader *reader = context;
    reader->observer->on_progress(reader->observer->context, "Reading", bytes_read,
                                  reader->total_size);
    return trace_check(reader->decoder.trace, err);
}

static void reader_deinit(struct reader *reader)
{
    buffer_deinit(&reader->decoder.text);
    map_deinit(&reader->decoder.sighting_places);
    VECTOR_FREE(&reader->decoder.sightings);
    map_deinit(&reader->decoder.origin_places);
    VECTOR_FREE(&reader->decoder.origins);
    VECTOR_FREE(&reader->decoder.method_origins);
    VECTOR_FREE(&reader->decoder.last_interrupts);
    VECTOR_FREE(&reader->decoder.last_io);
    VECTOR_FREE(&reader->decoder.last_of_cpu);
}

// A log that was kept in memory can hold events from before its header.
static void start_at_first_event(struct etl_log *logs, size_t log_count, etl_directory *directory,
                                 struct trace_facts *facts)
{
    int64_t lead = directory->count > 0 ? MAX(-directory->items[0].first_time, 0) : 0;
    for (size_t i = 0; i < log_count; i++)
        etl_log_delay(&logs[i], lead);
    VECTOR_FOR (buffer, directory)
        buffer->first_time += lead;
    facts->complete_from += lead;
}

enum status etl_read(const struct trace_input *input, const struct trace_observer *observer,
                     struct error *err, struct trace *trace)
{
    size_t log_count = input->files.count;
    AUTO_FREE struct etl_log *logs = NEW_ARRAY(struct etl_log, log_count);
    SCOPED(reader_deinit)
    struct reader reader = {.decoder = {.trace = trace, .logs = logs}, .observer = observer};
    for (size_t i = 0; i < log_count; i++) {
        TRY(etl_log_open(&input->files.items[i], err, &logs[i]));
        logs[i].wanted = trace->wanted;
        trace->facts.cpus = MAX(trace->facts.cpus, logs[i].cpu_count);
        trace->facts.events_lost += logs[i].events_lost;
        trace->facts.buffers_lost += logs[i].buffers_lost;
        reader.total_size += logs[i].file->size;
    }
    TRY(etl_logs_align(logs, log_count, err));

    AUTO_VECTOR etl_directory directory = {0};
    TRY(etl_directory_read(logs, log_count, &trace->facts, err, &directory));
    start_at_first_event(logs, log_count, &directory, &trace->facts);
    if (trace->facts.overwritten_buffers > 0)
        trace->images.complete_from = trace->methods.complete_from = trace->facts.complete_from;
    struct etl_consumer consumer = {on_event, on_buffer, &reader};
    TRY(etl_merge(logs, &directory, &consumer, &trace->facts, err));
    etl_finish_methods(&reader.decoder);
    gpu_devices_finish(&trace->gpu_devices);
    TRY(switches_finish(&trace->switches, &trace->facts, err));
    return trace_check(trace, err);
}
