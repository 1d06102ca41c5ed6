// Folded stacks: "outermost;...;innermost COUNT", sorted by frame. docs/translate.md has the
// format.
#include "report/format.h"
#include "report/tables.h"

/** Each frame's label, ready for a line. */
struct labels {
    struct buffer text;
    size_t *starts; // Frame n's runs from entry n up to entry n + 1.
};

static struct bytes label_of(const struct labels *labels, uint32_t frame)
{
    return (struct bytes){labels->text.data + labels->starts[frame],
                          labels->starts[frame + 1] - labels->starts[frame]};
}

// The format has no escapes, so a character that would end a field gives way to a near one.
static void defuse(struct buffer *text, size_t start)
{
    for (size_t at = start; at < text->size; at++)
        text->data[at] = text->data[at] == ';' ? ':' : text->data[at];
}

static void labels_init(struct labels *labels, const struct stack_profile *profile)
{
    *labels = (struct labels){.starts = NEW_ARRAY(size_t, profile->frames.count + 1)};
    buffer_reserve(&labels->text, 1);
    for (size_t frame = 1; frame < profile->frames.count; frame++) {
        size_t start = labels->text.size;
        stack_frame_add_label(profile, &profile->frames.items[frame], &labels->text);
        defuse(&labels->text, start);
        if (profile->frames.items[frame].kind == FRAME_PROCESS && labels->text.data[start] == '#')
            labels->text.data[start] = '_';
        labels->starts[frame + 1] = labels->text.size;
    }
}

static void labels_deinit(struct labels *labels)
{
    buffer_deinit(&labels->text);
    free(labels->starts);
}

static int by_label(const void *left_item, const void *right_item, void *labels)
{
    struct bytes left = label_of(labels, *(const uint32_t *)left_item);
    struct bytes right = label_of(labels, *(const uint32_t *)right_item);
    return memcmp(left.data, right.data, MIN(left.size, right.size))
               ?: COMPARE(left.size, right.size);
}

static uint32_t *rank_frames(struct labels *labels, size_t count)
{
    AUTO_FREE uint32_t *sorted = NEW_ARRAY(uint32_t, count);
    for (uint32_t frame = 0; frame < count; frame++)
        sorted[frame] = frame;
    qsort_r(sorted, count, sizeof(*sorted), by_label, labels);
    uint32_t *ranks = NEW_ARRAY(uint32_t, count);
    for (uint32_t rank = 0; rank < count; rank++)
        ranks[sorted[rank]] = rank;
    return ranks;
}

// Returns for each module which build of its name it is, from 1, or 0 if it is the only one.
static uint32_t *write_identities(const struct stack_profile *profile, struct buffer *out)
{
    AUTO_FREE uint32_t *builds_of_name = NEW_ARRAY(uint32_t, pool_id_limit(&profile->text));
    uint32_t *builds = NEW_ARRAY(uint32_t, profile->modules.count);
    AUTO_FREE bool *is_kernel = NEW_ARRAY(bool, profile->modules.count);
    VECTOR_FOR (frame, &profile->frames)
        is_kernel[frame->module] |= frame->is_kernel;
    for (size_t number = 1; number < profile->modules.count; number++) {
        const struct stack_module *module = &profile->modules.items[number];
        builds[number] = ++builds_of_name[module->name];
        const uint32_t fields[] = {module->name, module->debug_file, module->debug_id,
                                   module->code_id};
        buffer_add_text(out, "# module ");
        for (size_t i = 0; i < ARRAY_COUNT(fields); i++) {
            size_t start = out->size;
            buffer_add_text(out, pool_text(&profile->text, fields[i]));
            defuse(out, start);
            buffer_add_u8(out, ';');
        }
        buffer_add_text(out, is_kernel[number] ? "kernel\n" : "user\n");
    }
    for (size_t number = 1; number < profile->modules.count; number++) {
        if (builds_of_name[profile->modules.items[number].name] == 1)
            builds[number] = 0;
    }
    return builds;
}

/** The stack that is being written, as far as one of its frames. */
struct level {
    uint32_t end; // The row after its last descendant.
    size_t line_size, builds_size;
};

static void write_stacks(const struct stack_outline *outline, const struct labels *labels,
                         const uint32_t *builds, bool with_idle, struct report_sink *sink)
{
    SCOPED(buffer_deinit) struct buffer line = {0};
    SCOPED(buffer_deinit) struct buffer line_builds = {0};
    buffer_reserve(&line, KIB);
    buffer_reserve(&line_builds, KIB);
    AUTO_VECTOR VECTOR(struct level) levels = {0};
    VECTOR_PUSH(&levels, (struct level){.end = outline->count});

    for (uint32_t at = 1; stack_outline_find_row(outline, with_idle, &at); at++) {
        const struct stack_row *row = &outline->rows[at];
        while (levels.items[levels.count - 1].end <= at)
            levels.count--;
        line.size = levels.items[levels.count - 1].line_size;
        line_builds.size = levels.items[levels.count - 1].builds_size;

        struct bytes label = label_of(labels, row->frame);
        if (line.size > 0)
            buffer_add_u8(&line, ';');
        buffer_add(&line, label.data, label.size);
        uint32_t build = builds ? builds[outline->profile->frames.items[row->frame].module] : 0;
        if (build != 0) {
            buffer_add_text(&line_builds, line_builds.size > 0 ? "," : "# builds=");
            buffer_add_decimal(&line_builds, build);
        }
        VECTOR_PUSH(&levels, (struct level){row->end, line.size, line_builds.size});
        if (row->self == 0)
            continue;

        if (line_builds.size > 0) {
            buffer_add(&sink->pending, line_builds.data, line_builds.size);
            buffer_add_u8(&sink->pending, '\n');
        }
        buffer_add(&sink->pending, line.data, line.size);
        buffer_add_u8(&sink->pending, ' ');
        buffer_add_decimal(&sink->pending, row->self);
        buffer_add_u8(&sink->pending, '\n');
        report_sink_drain(sink);
    }
}

void report_write_stacks(const struct stack_profile *profile, bool with_idle, bool with_identities,
                         struct report_sink *sink)
{
    SCOPED(labels_deinit) struct labels labels;
    labels_init(&labels, profile);
    AUTO_FREE uint32_t *ranks = rank_frames(&labels, profile->frames.count);
    SCOPED(stack_outline_deinit) struct stack_outline outline;
    stack_outline_init(&outline, profile, ranks);
    AUTO_FREE uint32_t *builds = with_identities ? write_identities(profile, &sink->pending) : NULL;
    write_stacks(&outline, &labels, builds, with_idle, sink);
}

void report_write_folded(const struct report *report, struct report_sink *sink)
{
    const stack_weights *weights = analyses_view(report->analyses, report->view);
    bool is_renamed = !report->addresses && weights != &report->recorded->weights;
    AUTO_VECTOR stack_weights renamed =
        is_renamed ? report_name_weights(report, weights) : (stack_weights){0};
    struct stack_profile view = report->addresses
                                    ? stack_profile_reweighed(report->recorded, weights)
                                : is_renamed ? stack_profile_reweighed(report->named, &renamed)
                                             : *report->named;
    report_write_stacks(&view, report->with_idle, report->addresses, sink);
}
