// The text report's tables of where the CPU time went.
#include "report/labels.h"
#include "report/page.h"
#include "report/tables.h"
#include "report/text_sections.h"

#include <stdio.h>

#define TOP_PROCESSES 10
#define TOP_MODULES 10
#define TOP_FUNCTIONS_BY_SELF 15
#define TOP_FUNCTIONS_BY_TOTAL 10
#define TOP_STACKS 5
#define LINES_PER_STACK 12

struct section {
    const struct report *report;
    const struct stack_profile *profile;
    struct report_sink *sink;
    int count_width;
    struct buffer label;
};

static struct page_word cell(const struct section *section, uint64_t count)
{
    struct page_word word;
    snprintf(word.text, sizeof(word.text), " %*.26s %6.6s ", MIN(section->count_width, 26),
             page_count(count).text, page_share(count, report_shown_samples(section->report)).text);
    return word;
}

static const char *label_of(struct section *section, uint32_t frame)
{
    section->label.size = 0;
    stack_frame_add_label(section->profile, &section->profile->frames.items[frame],
                          &section->label);
    return buffer_text(&section->label);
}

static void write_rest(struct section *section, size_t count, size_t shown)
{
    if (count > shown)
        page_paragraph(section->sink, "  ", "and %s more", page_count(count - shown).text);
}

static void write_processes(struct section *section)
{
    AUTO_VECTOR stack_sums rows = {0};
    report_table(section->report, BY_PROCESS, section->report->with_idle, &rows);
    if (rows.count == 0)
        return;
    report_rank(&rows, RANK_BY_TOTAL, TOP_PROCESSES);
    page_heading(section->sink, "Top processes");
    buffer_printf(&section->sink->pending, " %*s\n", section->count_width, "Samples");
    for (size_t i = 0; i < MIN(rows.count, TOP_PROCESSES); i++)
        page_line(section->sink, cell(section, rows.items[i].total).text,
                  label_of(section, rows.items[i].group));
    write_rest(section, rows.count, TOP_PROCESSES);
}

static void write_self_and_total(struct section *section, const char *heading,
                                 const stack_sums *rows, enum stack_grouping grouping, size_t top)
{
    page_heading(section->sink, heading);
    buffer_printf(&section->sink->pending, " %*s %6s  %*s\n", section->count_width, "Self", "",
                  section->count_width, "Total");
    for (size_t i = 0; i < MIN(rows->count, top); i++) {
        const struct stack_sum *row = &rows->items[i];
        AUTO_FREE char *cells =
            memory_printf("%s%s", cell(section, row->self).text, cell(section, row->total).text);
        page_line(section->sink, cells,
                  grouping == BY_MODULE ? stack_module_name(section->profile, row->group)
                                        : label_of(section, row->group));
    }
    write_rest(section, rows->count, top);
}

static void write_modules(struct section *section)
{
    AUTO_VECTOR stack_sums rows = {0};
    report_table(section->report, BY_MODULE, section->report->with_idle, &rows);
    if (rows.count == 0 || (rows.count == 1 && rows.items[0].group == 0 &&
                            trace_format_is_text(section->report->input->format)))
        return;
    report_rank(&rows, RANK_BY_SELF, TOP_MODULES);
    write_self_and_total(section, "Top modules", &rows, BY_MODULE, TOP_MODULES);
}

static void write_functions(struct section *section)
{
    AUTO_VECTOR stack_sums rows = {0};
    report_table(section->report, BY_FUNCTION, section->report->with_idle, &rows);
    if (rows.count == 0)
        return;
    report_rank(&rows, RANK_BY_SELF, TOP_FUNCTIONS_BY_SELF);
    write_self_and_total(section, "Top functions, by self", &rows, BY_FUNCTION,
                         TOP_FUNCTIONS_BY_SELF);

    // A module's unnamed code would head this table, and say no more than that of the modules.
    size_t named = 0;
    VECTOR_FOR (row, &rows) {
        if (stack_frame_is_named(&section->profile->frames.items[row->group]))
            rows.items[named++] = *row;
    }
    rows.count = named ?: rows.count;
    report_rank(&rows, RANK_BY_TOTAL, TOP_FUNCTIONS_BY_TOTAL);
    write_self_and_total(section, "Top functions, by total", &rows, BY_FUNCTION,
                         TOP_FUNCTIONS_BY_TOTAL);
}

static void write_stack(struct section *section, const struct stack_row *row)
{
    const struct stack_node *nodes = section->profile->trie.nodes.items;
    uint32_t process = row->node;
    while (nodes[process].parent != 0)
        process = nodes[process].parent;
    bool has_process = stack_profile_leaf(section->profile, process)->kind == FRAME_PROCESS;
    page_line(section->sink, cell(section, row->self).text,
              has_process ? label_of(section, (uint32_t)nodes[process].frame) : "of all");
    label_write_named_stack(section->report, row->node, "      ", LINES_PER_STACK, section->sink);
}

static void write_stacks(struct section *section)
{
    const struct stack_outline *outline = section->report->outline;
    struct stack_row top[TOP_STACKS + 1] = {0};
    for (uint32_t at = 1; stack_outline_find_row(outline, section->report->with_idle, &at); at++) {
        size_t place = TOP_STACKS;
        for (; place > 0 && top[place - 1].self < outline->rows[at].self; place--)
            top[place] = top[place - 1];
        top[place] = outline->rows[at];
    }
    page_heading(section->sink, "Hottest stacks, innermost frame first");
    for (size_t i = 0; i < TOP_STACKS && top[i].self > 0; i++)
        write_stack(section, &top[i]);
}

void report_text_cpu(const struct report *report, struct report_sink *sink)
{
    if (report_shown_samples(report) == 0)
        return;
    size_t widest_count = strlen(page_count(report_shown_samples(report)).text);
    struct section section = {
        .report = report,
        .profile = report->named,
        .sink = sink,
        .count_width = (int)MAX(widest_count, strlen("Samples")),
    };
    write_processes(&section);
    write_modules(&section);
    write_functions(&section);
    write_stacks(&section);
    buffer_deinit(&section.label);
}
