#include "report/wait_tables.h"

#include "base/text.h"

#include <stdio.h>

static int most_waiting_first(const void *left_item, const void *right_item)
{
    const struct wait_row *left = left_item, *right = right_item;
    return COMPARE(wait_sum_waiting(&right->sum), wait_sum_waiting(&left->sum))
               ?: COMPARE(right->sum.ready, left->sum.ready) ?: COMPARE(left->group, right->group);
}

void wait_table_by_stack(const struct report *report, bool only_held_up_work, wait_rows *rows)
{
    const struct wait_totals *totals = &report->analyses->wait_totals;
    SCOPED(map_deinit) struct map places = {0};
    SCOPED(map_deinit) struct map members = {0};
    AUTO_FREE uint32_t *place_of_group = NEW_ARRAY(uint32_t, totals->groups.count + 1);
    VECTOR_FOR (group, &totals->groups) {
        if (only_held_up_work && !wait_group_holds_up_work(totals, group))
            continue;
        uint64_t key = map_pair(report_named_stack(report, group->stack), group->reason);
        uint32_t place = map_get_or_put(&places, key, (uint32_t)rows->count + 1);
        if (place > rows->count)
            VECTOR_PUSH(rows, (struct wait_row){.group = group});
        struct wait_row *row = &rows->items[place - 1];
        if (group->sum.longest > row->sum.longest)
            row->group = group;
        wait_sum_add(&row->sum, &group->sum);
        size_t known = members.count;
        map_put(&members, map_pair(place, group->thread), 1);
        row->threads += members.count > known;
        place_of_group[group - totals->groups.items] = place;
    }
    VECTOR_FOR (edge, &totals->edges) {
        uint32_t place = place_of_group[edge->group];
        if (place == 0)
            continue;
        struct wait_row *row = &rows->items[place - 1];
        if (!row->main_edge || edge->blocked > row->main_edge->blocked)
            row->main_edge = edge;
    }
    VECTOR_SORT(rows, most_waiting_first);
}

void wait_table_by_reason(const struct wait_totals *totals, reason_list *reasons)
{
    for (unsigned reason = 0; reason < REASON_PREEMPTED; reason++) {
        const struct wait_sum *sum = &totals->of_reason[reason];
        if (sum->count == 0)
            continue;
        VECTOR_PUSH(reasons, 0);
        size_t place = reasons->count - 1;
        for (; place > 0 && wait_sum_waiting(&totals->of_reason[reasons->items[place - 1]]) <
                                wait_sum_waiting(sum);
             place--)
            reasons->items[place] = reasons->items[place - 1];
        reasons->items[place] = (uint8_t)reason;
    }
}

static int most_ready_first(const void *left_item, const void *right_item)
{
    const struct waiter *left = *(const struct waiter *const *)left_item;
    const struct waiter *right = *(const struct waiter *const *)right_item;
    return COMPARE(right->sum.ready, left->sum.ready) ?: COMPARE(left->thread, right->thread);
}

void wait_table_by_thread(const struct wait_totals *totals, waiter_list *waiters)
{
    VECTOR_FOR (waiter, &totals->waiters) {
        if (waiter->sum.count > 0 || waiter->sum.preemptions > 0 || waiter->sum.ready > 0)
            VECTOR_PUSH(waiters, waiter);
    }
    VECTOR_SORT(waiters, most_ready_first);
}

static bool is_one_of(const char *name, const char *const *names)
{
    while (*names && !text_equal_any_case(bytes_of(name), *names))
        names++;
    return *names != NULL;
}

// Outside the kernel's dispatcher of DPCs lies whatever was interrupted, which may be a driver too.
// So it takes the dispatcher's name, or an idle thread, to tell which driver is the DPC's.
const char *wait_dpc_driver(const struct report *report, uint32_t stack)
{
    static const char *const kernels[] = {"ntoskrnl.exe", "ntkrnlmp.exe", "ntkrnlpa.exe",
                                          "ntkrpamp.exe", "hal.dll",      NULL};
    static const char *const dispatchers[] = {"KiRetireDpcList", "KiExecuteAllDpcs", NULL};
    const struct stack_profile *named = report->named;
    const char *driver = NULL;
    for (uint32_t at = stack ? report_named_stack(report, stack) : 0; at != 0;
         at = named->trie.nodes.items[at].parent) {
        const struct stack_frame *frame = stack_profile_leaf(named, at);
        if (stack_frame_is_idle_process(frame))
            return driver;
        if (!stack_frame_is_code(frame) || frame->module == 0)
            continue;
        const char *module = stack_module_name(named, frame->module);
        if (!is_one_of(module, kernels))
            driver = module;
        else if (stack_frame_is_named(frame) &&
                 is_one_of(pool_text(&named->text, frame->text), dispatchers))
            return driver;
    }
    return NULL;
}

struct label wait_label_of_place(const struct report *report, uint32_t stack)
{
    struct label label = {""};
    if (stack != 0)
        snprintf(label.text, sizeof(label.text), " in %.500s", label_of_caller(report, stack).text);
    return label;
}

struct label wait_label_of_waker(const struct report *report, uint32_t waker, uint32_t stack)
{
    struct label label;
    if (waker == 0) {
        const char *driver = wait_dpc_driver(report, stack);
        snprintf(label.text, sizeof(label.text), "a DPC%s%.255s", driver ? " of " : "",
                 driver ?: "");
        return label;
    }
    label = label_of_thread(report, waker);
    struct label place = wait_label_of_place(report, stack);
    size_t used = strlen(label.text), more = strlen(place.text) + 1;
    if (used + more <= sizeof(label.text))
        memcpy(label.text + used, place.text, more);
    return label;
}
