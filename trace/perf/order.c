#include "trace/perf/order.h"

#define WAITING_LIMIT (128 * MIB)

void perf_order_deinit(struct perf_order *order)
{
    buffer_deinit(&order->records);
    buffer_deinit(&order->spare);
    VECTOR_FREE(&order->waiting);
}

static int by_time(const void *left_item, const void *right_item)
{
    const struct perf_waiting *left = left_item, *right = right_item;
    return COMPARE(left->time, right->time) ?: COMPARE(left->place, right->place);
}

static void sort(struct perf_order *order)
{
    for (size_t i = 1; i < order->waiting.count; i++) {
        if (order->waiting.items[i].time < order->waiting.items[i - 1].time) {
            VECTOR_SORT(&order->waiting, by_time);
            return;
        }
    }
}

static struct perf_timed_record record_at(const struct perf_order *order, size_t place)
{
    struct perf_timed_record timed;
    memcpy(&timed, order->records.data + place, sizeof(timed));
    timed.record.body.data = order->records.data + place + sizeof(timed);
    return timed;
}

// The waiting records must be sorted.
static void give_until(struct perf_order *order, uint64_t time)
{
    size_t kept = 0;
    order->spare.size = 0;
    VECTOR_FOR (waiting, &order->waiting) {
        struct perf_timed_record timed = record_at(order, waiting->place);
        if (timed.time <= time) {
            order->given_until = MAX(order->given_until, timed.time);
            order->on_record(order->context, &timed);
            continue;
        }
        size_t place = order->spare.size;
        buffer_add(&order->spare, order->records.data + waiting->place,
                   sizeof(timed) + timed.record.body.size);
        order->waiting.items[kept++] = (struct perf_waiting){timed.time, place};
    }
    order->waiting.count = kept;
    struct buffer emptied = order->records;
    order->records = order->spare;
    order->spare = emptied;
}

void perf_order_add(struct perf_order *order, const struct perf_timed_record *record)
{
    order->late_records += record->time != 0 && record->time < order->given_until;
    order->newest = MAX(order->newest, record->time);
    VECTOR_PUSH(&order->waiting, (struct perf_waiting){record->time, order->records.size});
    buffer_add(&order->records, record, sizeof(*record));
    buffer_add(&order->records, record->record.body.data, record->record.body.size);
    if (order->records.size > WAITING_LIMIT) {
        sort(order);
        give_until(order, order->waiting.items[order->waiting.count / 2].time);
    }
}

void perf_order_end_round(struct perf_order *order)
{
    sort(order);
    give_until(order, order->safe_until);
    order->safe_until = order->newest;
}

void perf_order_finish(struct perf_order *order)
{
    sort(order);
    give_until(order, UINT64_MAX);
}
