#include "report/tables.h"

#include "base/text.h"

static int by_self(const void *left_item, const void *right_item)
{
    const struct stack_sum *left = left_item, *right = right_item;
    return COMPARE(right->self, left->self)
               ?: COMPARE(right->total, left->total) ?: COMPARE(left->group, right->group);
}

static int by_total(const void *left_item, const void *right_item)
{
    const struct stack_sum *left = left_item, *right = right_item;
    return COMPARE(right->total, left->total) ?: by_self(left, right);
}

void report_rank(stack_sums *rows, enum report_ranking ranking, size_t top)
{
    int (*compare)(const void *, const void *) = ranking == RANK_BY_SELF ? by_self : by_total;
    if (top >= rows->count) {
        VECTOR_SORT(rows, compare);
        return;
    }
    qsort(rows->items, top, sizeof(*rows->items), compare);
    for (size_t i = top; i < rows->count; i++) {
        struct stack_sum row = rows->items[i];
        if (compare(&row, &rows->items[top - 1]) > 0)
            continue;
        rows->items[i] = rows->items[top - 1];
        rows->items[top - 1] = row;
        qsort(rows->items, top, sizeof(*rows->items), compare);
    }
}

void report_table(const struct report *report, enum stack_grouping grouping, bool with_idle,
                  stack_sums *rows)
{
    stack_outline_sum(report->outline, grouping, with_idle ? ALL_STACKS : BUSY_STACKS, rows);
}

stack_weights report_name_weights(const struct report *report, const stack_weights *recorded)
{
    stack_weights named = {0};
    for (uint32_t stack = 1; stack < recorded->count; stack++) {
        if (recorded->items[stack] > 0)
            stack_weights_add(&named, report_named_stack(report, stack), recorded->items[stack]);
    }
    return named;
}

static uint64_t count_ending_in(const struct report *report,
                                bool (*counts)(const struct stack_profile *,
                                               const struct stack_frame *))
{
    const struct stack_outline *outline = report->outline;
    uint64_t samples = 0;
    for (uint32_t at = 1; stack_outline_find_row(outline, report->with_idle, &at); at++) {
        const struct stack_row *row = &outline->rows[at];
        if (row->self > 0 && counts(outline->profile, &outline->profile->frames.items[row->frame]))
            samples += row->self;
    }
    return samples;
}

// A function that an image does not name gets a bucket, such as "sub_9000".
static bool has_real_name(const struct stack_profile *profile, const struct stack_frame *frame)
{
    struct bytes name = pool_bytes(&profile->text, frame->text), prefix = bytes_of("sub_");
    uint64_t address;
    return stack_frame_is_named(frame) &&
           !(bytes_start_with(name, prefix) &&
             text_parse_hex((struct bytes){name.data + prefix.size, name.size - prefix.size},
                            &address));
}

static bool is_homeless(const struct stack_profile *profile, const struct stack_frame *frame)
{
    (void)profile;
    return frame->module == 0 && frame->text == 0;
}

uint64_t report_named_samples(const struct report *report)
{
    return count_ending_in(report, has_real_name);
}

uint64_t report_homeless_samples(const struct report *report)
{
    return count_ending_in(report, is_homeless);
}

static int by_shown_samples(const void *left_item, const void *right_item)
{
    const struct module_symbols *left = left_item, *right = right_item;
    return COMPARE(right->shown.total, left->shown.total) ?: by_total(&left->all, &right->all);
}

void report_list_modules(const struct stack_profile *recorded, bool with_idle, symbol_list *symbols)
{
    SCOPED(stack_outline_deinit) struct stack_outline outline;
    stack_outline_init(&outline, recorded, NULL);
    AUTO_VECTOR stack_sums busy = {0};
    AUTO_VECTOR stack_sums idle = {0};
    stack_outline_sum(&outline, BY_MODULE, BUSY_STACKS, &busy);
    stack_outline_sum(&outline, BY_MODULE, IDLE_STACKS, &idle);

    AUTO_FREE struct module_symbols *entries =
        NEW_ARRAY(struct module_symbols, recorded->modules.count);
    VECTOR_FOR (sum, &busy)
        entries[sum->group].all = entries[sum->group].shown = *sum;
    VECTOR_FOR (sum, &idle) {
        entries[sum->group].all.self += sum->self;
        entries[sum->group].all.total += sum->total;
    }
    AUTO_FREE bool *is_kept =
        recorded->is_kept.count ? stack_profile_find_kept(recorded, false) : NULL;
    for (uint32_t node = 1; is_kept && node < recorded->trie.nodes.count; node++) {
        if (is_kept[node])
            entries[stack_profile_leaf(recorded, node)->module].is_kept = true;
    }
    for (uint32_t module = 1; module < recorded->modules.count; module++) {
        struct module_symbols entry = entries[module];
        entry.module = entry.all.group = module;
        entry.shown = with_idle ? entry.all : entry.shown;
        if (entry.all.total > 0 || entry.is_kept)
            VECTOR_PUSH(symbols, entry);
    }
    VECTOR_SORT(symbols, by_shown_samples);
}
