#include "trace/perf/reader.h"

#include "trace/perf/machine.h"
#include "trace/perf/stream.h"

#include <inttypes.h>

struct reader {
    struct perf_header header;
    struct perf_order order;
    struct perf_decoder decoder;
    const struct trace_observer *observer;
};

static void reader_deinit(struct reader *reader)
{
    perf_decoder_deinit(&reader->decoder);
    perf_order_deinit(&reader->order);
    perf_header_deinit(&reader->header);
}

// Returns false if the record is damaged.
static bool queue(struct reader *reader, const struct perf_record *record)
{
    struct perf_events *events = &reader->header.events;
    if (events->all.count == 0)
        return false;
    struct perf_event *event = perf_events_owner(events, record);
    if (!event)
        return false;
    struct perf_timed_record timed = {*record, .event = (uint32_t)(event - events->all.items)};
    if (record->type == PERF_RECORD_SAMPLE) {
        if (!events->chosen)
            perf_events_choose(events);
        event->samples++;
        if (!event->is_chosen)
            return true;
        struct perf_sample sample;
        if (!perf_event_read_sample(event, record->body, &sample))
            return false;
        timed.time = sample.time;
        timed.record.body.size = sample.size;
    } else if (!perf_event_take_trailer(event, &timed.record.body, &timed.time, &timed.tid)) {
        return false;
    }
    perf_order_add(&reader->order, &timed);
    return true;
}

static void on_record(void *context, const struct perf_record *record)
{
    struct reader *reader = context;
    struct trace_facts *facts = &reader->decoder.trace->facts;
    facts->events += record->type < RECORD_ATTR;
    if (perf_decodes(record->type))
        facts->damaged_events += !queue(reader, record);
    else if (record->type == RECORD_FINISHED_ROUND)
        perf_order_end_round(&reader->order);
    else if (record->type == PERF_RECORD_SWITCH || record->type == PERF_RECORD_SWITCH_CPU_WIDE)
        reader->decoder.has_switches = true;
    else
        facts->damaged_events += !perf_header_add(&reader->header, record);
}

static enum status on_progress(void *context, uint64_t bytes_read, struct error *err)
{
    const struct reader *reader = context;
    reader->observer->on_progress(reader->observer->context, "Reading", bytes_read,
                                  reader->header.data_end);
    return trace_check(reader->decoder.trace, err);
}

static void describe_events(struct perf_decoder *decoder)
{
    struct trace *trace = decoder->trace;
    struct trace_facts *facts = &trace->facts;
    const struct perf_event *chosen = decoder->header->events.chosen;
    size_t others = 0;
    VECTOR_FOR (event, &decoder->header->events.all) {
        uint32_t name = pool_intern(&trace->text, bytes_of(perf_event_name(event)));
        if (event == chosen)
            facts->event = (struct sampled_event){name, trace->samples.count};
        else if (!event->is_chosen && event->samples > 0 && others < MOST_SAMPLED_EVENTS)
            facts->other_events[others++] = (struct sampled_event){name, event->samples};
    }
    facts->has_periods = true;
    facts->lacks_times = !(chosen->attr.sample_type & PERF_SAMPLE_TIME);
    if (perf_event_is_clock(chosen) && !facts->period_varies)
        facts->sample_interval = (int64_t)decoder->first_period;
}

static void describe_tasks(struct perf_decoder *decoder)
{
    VECTOR_FOR (thread, &decoder->trace->tasks.threads)
        thread->kernel_only = !perf_process_at(decoder, thread->process)->has_mappings;
}

static void note_faults(const struct reader *reader, enum perf_ending ending, struct trace *trace)
{
    size_t notes = trace->notes.count;
    if (reader->header.is_unfinished && trace->facts.events > 0)
        trace_add_note(trace, "perf did not finish this file, so it lacks its list of build ids "
                              "and perhaps its last samples.");
    else if (reader->header.is_cut || ending == PERF_ENDS_CUT)
        trace_add_note(trace, "The file is cut short, so samples and build ids may be missing. "
                              "Copy it again.");
    if (ending == PERF_ENDS_DAMAGED)
        trace_add_note(trace, "The file has a damaged record, and nothing after it could be read.");
    if (reader->order.late_records > 0)
        trace_add_note(trace,
                       "%" PRIu64 " records were out of order, and count as later than they were.",
                       reader->order.late_records);
    trace->facts.is_incomplete = trace->notes.count > notes;
}

static void note_unread(const struct perf_decoder *decoder, const char *name, struct trace *trace)
{
    const char *unwinding = perf_foreign_unwinding(decoder->header->events.chosen);
    trace->facts.needs_unwinding = unwinding != NULL;
    if (unwinding) {
        // The name goes into a command, so it must mean nothing to a shell.
        bool is_plain = name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                          "0123456789_./+-")] == '\0';
        trace_add_note(trace,
                       "The samples have no stacks here, because symd cannot unwind '--call-graph "
                       "%s'. To get them, run 'perf script -i %s > stacks.txt' and translate that.",
                       unwinding, is_plain ? name : "FILE");
    }
    if (decoder->guest_samples > 0)
        trace_add_note(trace, "Samples in guests or the hypervisor are left out: %" PRIu64 ".",
                       decoder->guest_samples);
    if (decoder->has_switches)
        trace_add_note(trace, "The recording has context switches, which symd does not read.");
}

enum status perf_read(const struct trace_input *input, const struct trace_observer *observer,
                      struct error *err, struct trace *trace)
{
    const struct trace_file *file = &input->files.items[0];
    if (input->files.count > 1)
        return FAIL(err, STATUS_UNSUPPORTED,
                    "%s and %s are separate recordings; translate each by itself", file->name,
                    input->files.items[1].name);
    SCOPED(reader_deinit) struct reader reader = {.observer = observer};
    struct perf_decoder *decoder = &reader.decoder;
    *decoder = (struct perf_decoder){.trace = trace, .header = &reader.header};
    reader.order = (struct perf_order){.on_record = perf_decode, .context = decoder};
    TRY(perf_header_read(file, err, &reader.header));

    enum perf_ending ending;
    TRY(perf_stream_read(file, &reader.header,
                         &(struct perf_consumer){on_record, on_progress, &reader}, err, &ending));
    perf_order_finish(&reader.order);
    if (reader.header.events.all.count == 0)
        return FAIL(err, STATUS_MALFORMED, "%s: it does not say what events it recorded",
                    file->name);
    perf_events_choose(&reader.header.events);

    trace->facts.duration = decoder->now;
    trace->facts.cpus = MIN(reader.header.cpus, UINT16_MAX);
    // Since 6.1 perf repeats the kernel's count at the end, in the other kind of record.
    trace->facts.events_lost = MAX(decoder->lost_records, decoder->lost_samples);
    describe_events(decoder);
    describe_tasks(decoder);
    note_faults(&reader, ending, trace);
    note_unread(decoder, file->name, trace);

    struct perf_machine machine = perf_machine_of(decoder, file);
    perf_identify_binaries(&machine);
    perf_name_kernel(&machine);
    perf_read_jit_maps(&machine, file->name);
    return trace_check(trace, err);
}
