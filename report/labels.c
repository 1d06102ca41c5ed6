#include "report/labels.h"

#include "base/deadline.h"
#include "base/text.h"
#include "report/page.h"

#include <inttypes.h>
#include <stdio.h>

typedef VECTOR(uint32_t) frame_list;

// A cut may fall inside a character, which cleaning mends.
struct label label_from(struct buffer *text)
{
    struct label label;
    SCOPED(buffer_deinit) struct buffer clean = {0};
    text_add_clean(&clean, (struct bytes){text->data, MIN(text->size, sizeof(label.text) - 16)});
    snprintf(label.text, sizeof(label.text), "%s", buffer_text(&clean));
    buffer_deinit(text);
    return label;
}

static struct label label_of_frame(const struct stack_profile *profile,
                                   const struct stack_frame *frame)
{
    struct buffer text = {0};
    stack_frame_add_label(profile, frame, &text);
    return label_from(&text);
}

static void add_process(const struct report *report, uint32_t number, struct buffer *out)
{
    const struct process *process = &report->trace->tasks.processes.items[number];
    stack_add_process_label(trace_process_name(report->trace, process), process->pid, out);
}

struct label label_of_process(const struct report *report, uint32_t process)
{
    struct buffer text = {0};
    add_process(report, process, &text);
    return label_from(&text);
}

struct label label_of_thread(const struct report *report, uint32_t number)
{
    const struct thread *thread = &report->trace->tasks.threads.items[number];
    struct buffer text = {0};
    buffer_printf(&text, "thread %" PRIu32 " of ", thread->tid);
    add_process(report, thread->process, &text);
    return label_from(&text);
}

const struct stack_frame *label_function_frame(const struct report *report, uint32_t stack)
{
    uint32_t named = report_named_stack(report, stack);
    while (stack_profile_leaf(report->named, named)->kind == FRAME_INLINED)
        named = report->named->trie.nodes.items[named].parent;
    return stack_profile_leaf(report->named, named);
}

struct label label_of_code(const struct report *report, uint32_t stack)
{
    const struct stack_frame *function = label_function_frame(report, stack);
    if (stack_frame_is_named(function))
        return label_of_frame(report->named, function);
    return label_of_frame(report->recorded, stack_profile_leaf(report->recorded, stack));
}

const char *label_function_name(const struct report *report, uint32_t stack)
{
    const struct stack_frame *function = label_function_frame(report, stack);
    return stack_frame_is_named(function) ? pool_text(&report->named->text, function->text) : NULL;
}

const char *label_module_name(const struct report *report, uint32_t stack)
{
    uint32_t module = stack_profile_leaf(report->recorded, stack)->module;
    return module ? stack_module_name(report->recorded, module) : NULL;
}

struct label label_of_caller(const struct report *report, uint32_t stack)
{
    return label_of_code(report, stack_profile_caller(report->recorded, stack));
}

// Innermost first.
static void list_frames(const struct stack_profile *profile, uint32_t stack, frame_list *frames)
{
    const struct stack_node *nodes = profile->trie.nodes.items;
    for (uint32_t at = stack; at != 0; at = nodes[at].parent) {
        if (stack_profile_leaf(profile, at)->kind != FRAME_PROCESS)
            VECTOR_PUSH(frames, (uint32_t)nodes[at].frame);
    }
}

void label_write_named_stack(const struct report *report, uint32_t named, const char *indent,
                             size_t most_lines, struct report_sink *sink)
{
    AUTO_VECTOR frame_list frames = {0};
    list_frames(report->named, named, &frames);
    SCOPED(buffer_deinit) struct buffer label = {0};
    size_t at = 0;
    for (size_t line = 0; at < frames.count && line < most_lines; line++) {
        size_t start = at;
        while (at < frames.count && frames.items[at] == frames.items[start])
            at++;
        label.size = 0;
        stack_frame_add_label(report->named, &report->named->frames.items[frames.items[start]],
                              &label);
        if (at - start > 1)
            buffer_printf(&label, " (%zu frames)", at - start);
        page_line(sink, indent, buffer_text(&label));
    }
    if (at < frames.count)
        page_paragraph(sink, indent, "and %s", page_things(frames.count - at, "more frame").text);
}

void label_write_stack(const struct report *report, uint32_t stack, const char *indent,
                       size_t most_lines, struct report_sink *sink)
{
    label_write_named_stack(report, report_named_stack(report, stack), indent, most_lines, sink);
}

void label_json_stack(const struct report *report, struct json_writer *json, const char *key,
                      uint32_t stack)
{
    if (stack == 0) {
        json_null(json, key);
        return;
    }
    AUTO_VECTOR frame_list frames = {0};
    list_frames(report->named, report_named_stack(report, stack), &frames);
    SCOPED(buffer_deinit) struct buffer label = {0};
    json_open_array(json, key);
    while (frames.count > 0) {
        label.size = 0;
        stack_frame_add_label(report->named,
                              &report->named->frames.items[frames.items[--frames.count]], &label);
        json_text(json, NULL, buffer_text(&label));
    }
    json_close_array(json);
}

void label_json_process(const struct report *report, struct json_writer *json, uint32_t number)
{
    const struct process *process = &report->trace->tasks.processes.items[number];
    struct bytes name = trace_process_name(report->trace, process);
    AUTO_FREE char *text = memory_printf("%.*s", (int)name.size, (const char *)name.data);
    if (process->pid == STACK_UNKNOWN_PID)
        json_null(json, "pid");
    else
        json_count(json, "pid", process->pid);
    json_text(json, "process", *text ? text : "[unknown]");
}

void label_json_time(struct json_writer *json, const char *key, int64_t nanoseconds)
{
    json_real(json, key, (double)nanoseconds / MILLISECOND, 4);
}

void label_json_time_if(struct json_writer *json, const char *key, bool is_known,
                        int64_t nanoseconds)
{
    if (is_known)
        label_json_time(json, key, nanoseconds);
    else
        json_null(json, key);
}
