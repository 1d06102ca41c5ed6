// The section on waits, and its JSON.
#include "base/search.h"
#include "report/wait_tables.h"

struct writing {
    const struct report *report;
    const struct waits *waits;
    const struct wait_totals *totals;
    struct json_writer *json;
    struct report_sink *sink;
};

static void write_sum(const struct writing *job, const struct wait_sum *sum)
{
    struct json_writer *json = job->json;
    json_count(json, "count", sum->count);
    label_json_time(json, "waiting_ms", wait_sum_waiting(sum));
    label_json_time_if(json, "blocked_ms", job->waits->has_wakes, sum->blocked);
    label_json_time(json, "unsplit_ms", sum->unsplit);
    label_json_time(json, "max_ms", sum->longest);
    label_json_time_if(json, "ready_ms", job->waits->has_wakes, sum->ready);
    json_count(json, "preemptions", sum->preemptions);
    label_json_time(json, "preempted_ms", sum->preempted);
}

static void write_thread(const struct writing *job, uint32_t number)
{
    const struct thread *thread = &job->report->trace->tasks.threads.items[number];
    label_json_process(job->report, job->json, thread->process);
    json_count(job->json, "tid", thread->tid);
}

static void write_reason(struct json_writer *json, uint8_t reason)
{
    json_text(json, "reason", reason == REASON_NOT_RECORDED ? NULL : wait_reason_name(reason).text);
}

static void write_waker(const struct writing *job, uint32_t waker, uint32_t stack)
{
    json_text(job->json, "kind", waker ? "thread" : "dpc");
    if (waker != 0)
        write_thread(job, waker);
    else
        json_text(job->json, "driver", wait_dpc_driver(job->report, stack));
    label_json_stack(job->report, job->json, "stack", stack);
}

static void write_reasons(const struct writing *job)
{
    AUTO_VECTOR reason_list reasons = {0};
    wait_table_by_reason(job->totals, &reasons);
    json_open_array(job->json, "by_reason");
    VECTOR_FOR (reason, &reasons) {
        json_open_object(job->json, NULL);
        write_reason(job->json, *reason);
        write_sum(job, &job->totals->of_reason[*reason]);
        json_close_object(job->json);
    }
    json_close_array(job->json);
}

/** All the edges from one waker to one thread. */
struct waking {
    uint32_t thread;
    struct wait_edge edge;
};

typedef VECTOR(struct waking) waking_list;

static int by_thread_and_time(const void *left_item, const void *right_item)
{
    const struct waking *left = left_item, *right = right_item;
    return COMPARE(left->thread, right->thread)
               ?: COMPARE(right->edge.blocked, left->edge.blocked)
               ?: COMPARE(left->edge.waker, right->edge.waker);
}

static void list_wakings(const struct wait_totals *totals, waking_list *wakings)
{
    SCOPED(map_deinit) struct map places = {0};
    VECTOR_FOR (edge, &totals->edges) {
        uint32_t thread = totals->groups.items[edge->group].thread;
        uint32_t place =
            map_get_or_put(&places, map_pair(thread, edge->waker), (uint32_t)wakings->count + 1);
        if (place > wakings->count) {
            VECTOR_PUSH(wakings, (struct waking){thread, *edge});
            continue;
        }
        struct wait_edge *sum = &wakings->items[place - 1].edge;
        sum->count += edge->count;
        sum->blocked += edge->blocked;
        sum->stack = edge->longest > sum->longest ? edge->stack : sum->stack;
        sum->longest = MAX(sum->longest, edge->longest);
    }
    VECTOR_SORT(wakings, by_thread_and_time);
}

static void write_wakers(const struct writing *job, const waking_list *wakings, uint32_t thread)
{
    if (!job->waits->has_wakes) {
        json_null(job->json, "woken_by");
        return;
    }
    json_open_array(job->json, "woken_by");
    for (size_t at = SEARCH_FIRST(i, wakings->count, wakings->items[i].thread >= thread);
         at < wakings->count && wakings->items[at].thread == thread; at++) {
        const struct wait_edge *edge = &wakings->items[at].edge;
        json_open_object(job->json, NULL);
        json_count(job->json, "count", edge->count);
        label_json_time(job->json, "blocked_ms", edge->blocked);
        write_waker(job, edge->waker, edge->stack);
        json_close_object(job->json);
    }
    json_close_array(job->json);
}

static void write_threads(const struct writing *job)
{
    AUTO_VECTOR waiter_list waiters = {0};
    AUTO_VECTOR waking_list wakings = {0};
    wait_table_by_thread(job->totals, &waiters);
    list_wakings(job->totals, &wakings);
    json_open_array(job->json, "by_thread");
    VECTOR_FOR (waiter, &waiters) {
        json_open_object(job->json, NULL);
        write_thread(job, (*waiter)->thread);
        write_sum(job, &(*waiter)->sum);
        write_wakers(job, &wakings, (*waiter)->thread);
        json_close_object(job->json);
        report_sink_drain(job->sink);
    }
    json_close_array(job->json);
}

static void write_stacks(const struct writing *job)
{
    AUTO_VECTOR wait_rows rows = {0};
    wait_table_by_stack(job->report, false, &rows);
    json_open_array(job->json, "by_stack");
    VECTOR_FOR (row, &rows) {
        const struct wait_group *group = row->group;
        json_open_object(job->json, NULL);
        label_json_process(job->report, job->json,
                           job->report->trace->tasks.threads.items[group->thread].process);
        write_reason(job->json, group->reason);
        json_bool(job->json, "unfinished", group->is_unfinished);
        json_count(job->json, "threads", row->threads);
        write_sum(job, &row->sum);
        label_json_stack(job->report, job->json, "stack", group->has_stack ? group->stack : 0);
        json_close_object(job->json);
        report_sink_drain(job->sink);
    }
    json_close_array(job->json);
}

static void write_wait(const struct writing *job, const struct wait *wait)
{
    struct json_writer *json = job->json;
    bool is_split = !(wait->flags & WAIT_UNSPLIT);
    write_thread(job, wait->thread);
    write_reason(json, wait->reason);
    label_json_time_if(json, "from_ms", wait->reason != REASON_NOT_RECORDED || !wait_blocks(wait),
                       wait->from);
    label_json_time_if(json, "woken_ms", is_split, wait->woken);
    label_json_time(json, "to_ms", wait->to);
    label_json_stack(job->report, json, "stack", wait->stack);
    if (!wait_has_waker(wait)) {
        json_null(json, "waker");
        return;
    }
    json_open_object(json, "waker");
    write_waker(job, wait->waker, wait->waker_stack);
    json_close_object(json);
}

static void write_longest(const struct writing *job)
{
    struct json_writer *json = job->json;
    json_open_array(json, "longest");
    VECTOR_FOR (entry, &job->totals->longest) {
        json_open_object(json, NULL);
        label_json_time(json, "waiting_ms", entry->length);
        json_bool(json, "holds_up_work", entry->holds_up_work);
        write_wait(job, &entry->chain.links[0]);
        json_open_array(json, "chain");
        for (size_t i = 1; i < entry->chain.count; i++) {
            json_open_object(json, NULL);
            write_wait(job, &entry->chain.links[i]);
            json_close_object(json);
        }
        json_close_array(json);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_part(const struct writing *job, const char *key, const struct wait_sum *sum)
{
    json_open_object(job->json, key);
    write_sum(job, sum);
    json_close_object(job->json);
}

static void write_json(const struct report *report, struct json_writer *json,
                       struct report_sink *sink)
{
    const struct analyses *analyses = report->analyses;
    struct writing job = {report, &analyses->waits, &analyses->wait_totals, json, sink};
    if (report->trace->switches.rows.count == 0) {
        json_null(json, "waits");
        return;
    }
    json_open_object(json, "waits");
    write_sum(&job, &job.totals->all);
    json_count(json, "left_out", job.waits->lost);
    write_part(&job, "began_before", &job.totals->of_reason[REASON_NOT_RECORDED]);
    write_part(&job, "unfinished", &job.totals->unfinished);
    write_reasons(&job);
    write_threads(&job);
    write_stacks(&job);
    write_longest(&job);
    json_close_object(json);
}

const struct report_section report_waits_section = {report_find_waits, report_text_waits,
                                                    write_json};
