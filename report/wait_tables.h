// What the text, the JSON and the findings on waits share.
#pragma once

#include "report/labels.h"
#include "report/sections.h"

/** The groups whose stacks got the same names, and that have the same reason. */
struct wait_row {
    const struct wait_group *group; // The one with the longest wait.
    struct wait_sum sum;
    uint32_t threads;
    const struct wait_edge *main_edge; // The one that ended the most blocked time, or NULL.
};

typedef VECTOR(struct wait_row) wait_rows;

/** The rows, with the most waiting first. */
void wait_table_by_stack(const struct report *report, bool only_held_up_work, wait_rows *rows);

typedef VECTOR(uint8_t) reason_list;

/** The reasons that have waits, with the most waiting first. */
void wait_table_by_reason(const struct wait_totals *totals, reason_list *reasons);

typedef VECTOR(const struct waiter *) waiter_list;

/** The threads that were off their processors, with the most ready time first. */
void wait_table_by_thread(const struct wait_totals *totals, waiter_list *waiters);

/** The driver whose DPC has this stack, or NULL unless the stack shows it beyond doubt. */
const char *wait_dpc_driver(const struct report *report, uint32_t stack);

/** "thread 8 of game.exe (100) in game.exe!unlock", or for waker 0 "a DPC of disk.sys". */
struct label wait_label_of_waker(const struct report *report, uint32_t waker, uint32_t stack);

/** " in game.exe!lock", or nothing for stack 0. */
struct label wait_label_of_place(const struct report *report, uint32_t stack);

void report_find_waits(const struct report *report, struct findings *findings);
void report_text_waits(const struct report *report, struct report_sink *sink);
