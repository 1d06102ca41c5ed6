#include "trace/perf/script.h"

#include "base/text.h"
#include "stacks/markers.h"
#include "trace/lines.h"
#include "trace/perf/script_line.h"
#include "trace/perf/script_stack.h"

#include <inttypes.h>

#define LINES_AHEAD 64
#define CPUS_COMMENT "# nrcpus online :"

enum place {
    BETWEEN_SAMPLES,
    AFTER_HEADER,
    AFTER_FRAME,
    AFTER_SOURCE,
};

struct script {
    const struct trace_filter *filter;
    struct trace *trace;
    struct ready_stacks *stacks;
    struct script_stack stack;
    bool has_certain_headers, has_chains, is_cut; // Of the file that is being read.
    int64_t origin;
    struct coverage all, chosen; // In perf's own time.
    uint64_t first_period, total_period;

    // The sample that is being read.
    enum place place;
    uint32_t root; // 0 if it is not wanted.
    uint64_t period;
    bool is_frame_in_header;
};

static bool is_clock(struct bytes event)
{
    return bytes_start_with(event, bytes_of("cpu-clock")) ||
           bytes_start_with(event, bytes_of("task-clock"));
}

static bool measures_cpu(struct bytes event)
{
    return is_clock(event) || bytes_start_with(event, bytes_of("cycles")) ||
           bytes_start_with(event, bytes_of("cpu-cycles")) ||
           memmem(event.data, event.size, "/cycles", strlen("/cycles"));
}

static void leave_out(struct trace_facts *facts, struct sampled_event event)
{
    for (size_t i = 0; i < ARRAY_COUNT(facts->other_events); i++) {
        struct sampled_event *other = &facts->other_events[i];
        if (other->samples == 0 || other->name == event.name) {
            *other = (struct sampled_event){event.name, other->samples + event.samples};
            return;
        }
    }
}

// The first event is chosen, until one comes that measures the CPU where that does not.
static bool choose_event(struct script *script, struct bytes name)
{
    struct trace_facts *facts = &script->trace->facts;
    struct bytes chosen = pool_bytes(&script->trace->text, facts->event.name);
    if (facts->event.samples > 0 && bytes_equal(name, chosen))
        return true;
    uint32_t id = pool_intern(&script->trace->text, name);
    if (facts->event.samples > 0) {
        if (name.size == 0 || measures_cpu(chosen) || !measures_cpu(name)) {
            leave_out(facts, (struct sampled_event){id, 1});
            return false;
        }
        leave_out(facts, facts->event);
    }
    facts->event = (struct sampled_event){.name = id};
    facts->has_periods = facts->period_varies = false;
    script->chosen = (struct coverage){0};
    script->total_period = 0;
    VECTOR_FREE(&script->stacks->profile.weights);
    VECTOR_FREE(&script->stacks->periods);
    return true;
}

static uint32_t mark(struct script *script, uint32_t stack, enum stack_marker marker)
{
    struct stack_profile *profile = &script->stacks->profile;
    return stack_trie_child(&profile->trie, stack, stack_marker_frame(profile, marker));
}

static void end_sample(struct script *script)
{
    if (script->root != 0) {
        bool has_stack = script->stack.frames.count > 0 && !script->is_frame_in_header;
        uint32_t root = has_stack ? script->root : mark(script, script->root, MARKER_NO_STACK);
        uint32_t stack = script_stack_finish(&script->stack, root);
        stack_profile_add_weight(&script->stacks->profile, stack, 1);
        stack_weights_add(&script->stacks->periods, stack, script->period);
    }
    script_stack_clear(&script->stack);
    script->place = BETWEEN_SAMPLES;
    script->root = 0;
    script->is_frame_in_header = false;
}

static enum status check_filter(const struct script *script, const struct script_header *header,
                                struct error *err)
{
    if (trace_filter_has_times(script->filter) && !header->has_time)
        return FAIL(err, STATUS_USAGE,
                    "--from and --to cannot be used: the sample has no time. Record with 'perf "
                    "record -T', and keep the time field in 'perf script'");
    if (script->filter->tids.count > 0 && header->tid == SCRIPT_NO_ID && script->all.events == 1)
        return FAIL(err, STATUS_USAGE,
                    "--thread cannot be used: the sample has no thread id. Keep the tid field in "
                    "'perf script'");
    return STATUS_OK;
}

static enum status note_period(struct script *script, const struct script_header *header,
                               struct error *err)
{
    struct trace_facts *facts = &script->trace->facts;
    script->period = header->has_period ? MAX(header->period, 1) : 1;
    if (facts->event.samples++ == 0)
        script->first_period = script->period;
    facts->has_periods |= header->has_period;
    facts->period_varies |= script->period != script->first_period;
    if (__builtin_add_overflow(script->total_period, script->period, &script->total_period))
        return FAIL(err, STATUS_OVER_LIMIT, "the periods add up to more than 64 bits hold");
    return STATUS_OK;
}

static enum status begin_sample(struct script *script, const struct script_header *header,
                                struct error *err)
{
    end_sample(script);
    script->has_certain_headers |= header->is_certain;
    if (!header->is_sample)
        return STATUS_OK;
    if (header->frame.size > 0) {
        struct hashed_line frame = script_stack_hash(&script->stack, header->frame);
        script->is_frame_in_header = script_stack_add(&script->stack, &frame);
    }
    script->place = script->is_frame_in_header ? AFTER_FRAME : AFTER_HEADER;

    struct coverage moment = {1, {header->time, header->time}};
    script->origin = script->all.events == 0 ? header->time : script->origin;
    coverage_add(&script->all, moment);
    script->trace->facts.lacks_times |= !header->has_time;
    TRY(check_filter(script, header, err));
    if (!choose_event(script, header->event))
        return STATUS_OK;
    coverage_add(&script->chosen, moment);
    TRY(note_period(script, header, err));
    if (!trace_filter_takes_tid(script->filter, header->tid) ||
        !trace_filter_takes_time(script->filter, MAX(header->time - script->origin, 0)))
        return STATUS_OK;

    struct stack_profile *profile = &script->stacks->profile;
    struct stack_frame process = {
        .kind = FRAME_PROCESS,
        .number = header->pid == SCRIPT_NO_ID ? STACK_UNKNOWN_PID : header->pid,
        .text = stack_profile_text(profile, header->comm),
    };
    script->root = stack_trie_child(&profile->trie, 0, stack_profile_frame(profile, process));
    return STATUS_OK;
}

static inline bool add_frame(struct script *script, const struct hashed_line *line)
{
    // With a call chain, what the header ends with is the address of data.
    if (UNLIKELY(script->is_frame_in_header))
        script_stack_clear(&script->stack);
    script->is_frame_in_header = false;
    if (!script_stack_add(&script->stack, line))
        return false;
    script->place = AFTER_FRAME;
    script->has_chains = true;
    return true;
}

static void read_comment(struct script *script, struct bytes line)
{
    size_t size = strlen(CPUS_COMMENT);
    uint64_t cpus;
    if (bytes_start_with(line, bytes_of(CPUS_COMMENT)) &&
        text_parse_decimal(text_trim((struct bytes){line.data + size, line.size - size}), &cpus))
        script->trace->facts.cpus = (uint32_t)MIN(cpus, UINT32_MAX);
}

static bool is_indented(struct bytes line)
{
    return line.size > 0 && line.data[0] == '\t';
}

// Any line but a frame as perf indents it.
static enum status read_other_line(struct script *script, struct bytes line, struct error *err)
{
    TRY(text_skip_byte_order_mark(&line, err));
    if (text_trim(line).size == 0) {
        end_sample(script);
        return STATUS_OK;
    }
    struct script_header header = script_header_parse(line);
    if (line.data[0] == '#' && !(header.has_time && header.tid != SCRIPT_NO_ID)) {
        read_comment(script, line);
        return STATUS_OK;
    }
    if (header.is_certain)
        return begin_sample(script, &header, err);

    bool may_be_chain = script->place != BETWEEN_SAMPLES && !script->is_frame_in_header;
    struct hashed_line hashed = script_stack_hash(&script->stack, line);
    if (may_be_chain && add_frame(script, &hashed))
        return STATUS_OK;
    bool is_next_sample = script->is_frame_in_header && header.frame.size > 0 &&
                          !script->has_certain_headers && !script_source_parse(line).is_inlined;
    if (script->place == AFTER_FRAME && bytes_start_with(line, bytes_of("  ")) && !is_next_sample) {
        script_stack_add_source(&script->stack, line);
        script->place = AFTER_SOURCE;
        return STATUS_OK;
    }
    if (!script->has_certain_headers && !may_be_chain && !is_indented(line))
        return begin_sample(script, &header, err);
    script->trace->facts.damaged_events++;
    return STATUS_OK;
}

static enum status read_line(struct script *script, const struct hashed_line *hashed,
                             struct error *err)
{
    struct bytes line = hashed->text;
    if (!is_indented(line))
        return read_other_line(script, line, err);
    // If no field of the header was asked for, it is an empty line.
    struct script_frame frame;
    if (UNLIKELY(script->place == BETWEEN_SAMPLES) && !script->has_certain_headers &&
        script_frame_parse(line, &frame)) {
        struct script_header empty = script_header_parse(bytes_of(""));
        TRY(begin_sample(script, &empty, err));
    }
    if (script->place != BETWEEN_SAMPLES && add_frame(script, hashed))
        return STATUS_OK;
    return read_other_line(script, line, err);
}

// Only its last field shows that a line with no line end is whole.
static bool is_whole(const struct script *script, struct bytes line)
{
    struct script_header header = script_header_parse(line);
    struct script_frame frame;
    if (text_trim(line).size == 0)
        return script->place == BETWEEN_SAMPLES;
    return line.data[0] == '#' ||
           (script_frame_parse(header.is_certain ? header.frame : line, &frame) &&
            frame.has_file_field);
}

// Only the empty line after a call chain shows that its outer frames are all there.
static void end_file(struct script *script)
{
    struct trace_facts *facts = &script->trace->facts;
    bool is_open = script->root != 0 && !script->is_frame_in_header && script->has_chains;
    facts->has_cut_sample |= is_open || script->is_cut;
    if (is_open) {
        script->root = 0;
        facts->event.samples--;
    }
    end_sample(script);
}

// Hashes the lines first and reads them after, so that their memos load from memory together.
static enum status read_some(struct script *script, struct line_reader *reader, struct error *err,
                             size_t *count)
{
    struct hashed_line lines[LINES_AHEAD];
    size_t taken = 0;
    for (struct bytes line; taken < LINES_AHEAD && line_reader_take(reader, &line); taken++)
        lines[taken] = is_indented(line) ? script_stack_hash(&script->stack, line)
                                         : (struct hashed_line){.text = line};
    *count = taken;
    if (taken > 0 && reader->lacks_line_end && !is_whole(script, lines[0].text)) {
        script->is_cut = true;
        return STATUS_OK;
    }
    for (size_t i = 0; i < taken; i++) {
        enum status status = read_line(script, &lines[i], err);
        if (status != STATUS_OK) {
            reader->number -= taken - 1 - i;
            return status;
        }
    }
    return STATUS_OK;
}

static enum status read_lines(struct script *script, struct line_reader *reader, struct error *err)
{
    for (bool has_lines = true; has_lines;) {
        TRY(line_reader_fill(reader, err, &has_lines));
        for (size_t count = 1; count > 0;)
            TRY(read_some(script, reader, err, &count));
    }
    end_file(script);
    return STATUS_OK;
}

static enum status read_files(struct script *script, const struct trace_input *input,
                              const struct trace_observer *observer, struct error *err)
{
    if (input->files.count > 1 && trace_filter_has_times(script->filter))
        return FAIL(err, STATUS_USAGE,
                    "--from and --to cannot be used with several texts, which share no start");
    VECTOR_FOR (file, &input->files) {
        SCOPED(line_reader_deinit) struct line_reader reader = {.file = file, .observer = observer};
        script->has_certain_headers = script->has_chains = script->is_cut = false;
        enum status status = read_lines(script, &reader, err);
        if (status != STATUS_OK) {
            error_prefix(err, "%s:%" PRIu64, file->name, reader.number);
            return status;
        }
    }
    return STATUS_OK;
}

static void sum_up(const struct script *script, struct trace_facts *facts)
{
    facts->events = script->all.events;
    facts->coverage[DATA_SAMPLES].events = script->trace->samples.count = facts->event.samples;
    if (!facts->lacks_times) {
        int64_t start = script->all.span.from;
        facts->duration = span_length(script->all.span);
        facts->coverage[DATA_SAMPLES].span =
            (struct span){script->chosen.span.from - start, script->chosen.span.to - start};
    }
    // A clock's period is in nanoseconds.
    if (facts->has_periods && !facts->period_varies && script->first_period <= INT64_MAX &&
        is_clock(pool_bytes(&script->trace->text, facts->event.name)))
        facts->sample_interval = (int64_t)script->first_period;
}

enum status script_read(const struct trace_input *input, const struct trace_filter *filter,
                        const struct trace_observer *observer, struct error *err,
                        struct trace *trace, struct ready_stacks *stacks)
{
    struct script script = {.filter = filter, .trace = trace, .stacks = stacks};
    script_stack_init(&script.stack, &stacks->profile);
    enum status status = read_files(&script, input, observer, err);
    script_stack_deinit(&script.stack);
    sum_up(&script, &trace->facts);
    return status;
}
