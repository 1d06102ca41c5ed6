#include "cache/upstream/health.h"

#define MOST_DOUBLINGS 4U

static void set_aside(struct health *health, const struct transfer *cause, int64_t wish)
{
    if (health_is_set_aside(health))
        return;
    int64_t first = cause->sources->settings.transfer.set_aside_time;
    int64_t grown = first << MIN(health->times_aside, MOST_DOUBLINGS);
    health->aside = deadline_in(wish > 0 ? MIN(wish, first << MOST_DOUBLINGS) : grown);
    health->times_aside++;
    health->is_on_trial = true;
    health->timeouts = health->failed_count = 0;
    health->status = cause->status;
    health->reason = cause->reason;
}

void health_note_answer(struct health *health)
{
    health->answered_at = monotonic_now();
    health->timeouts = health->failed_count = health->times_aside = 0;
    health->aside = (struct deadline){0};
    health->is_on_trial = false;
}

void health_note_delivery(struct health *health, const struct transfer *transfer)
{
    health_note_answer(health);
    // Less than a timeout, so that a server that dies meanwhile is still found out in one.
    health->busy = deadline_in(transfer->sources->settings.transfer.first_byte_time / 2);
}

void health_note_fault(struct health *health, const struct transfer *transfer, bool counts)
{
    if (transfer->fault == FAULT_TIMEOUT) {
        if (counts && deadline_passed(health->busy) &&
            (health->is_on_trial || ++health->timeouts >= HEALTH_STRIKES))
            set_aside(health, transfer, 0);
    } else if (transfer->fault == FAULT_UNCONNECTED) {
        if (health->is_on_trial)
            set_aside(health, transfer, 0);
    } else if (transfer->code == 429 && transfer->retry_after > HEALTH_LONGEST_WAIT) {
        set_aside(health, transfer, transfer->retry_after);
    } else if (!health_is_set_aside(health)) {
        // The fault may be that one file's, which must not keep the others out for good.
        health->is_on_trial = false;
        if (transfer->code == 429)
            health->pause.at = MAX(health->pause.at, deadline_in(transfer->retry_after).at);
    }
}

void health_note_failure(struct health *health, const struct transfer *transfer,
                         const struct module_key *module, int64_t since)
{
    if (health->answered_at >= since || health_is_set_aside(health))
        return;
    struct cache_key key = {0};
    cache_key_add_module(&key, module);
    bool is_new = true;
    for (size_t i = 0; i < health->failed_count; i++)
        is_new = is_new && cache_key_compare(&key, &health->failed_modules[i]) != 0;
    if (is_new)
        health->failed_modules[health->failed_count++] = key;
    if (transfer->fault == FAULT_UNCONNECTED || health->failed_count == HEALTH_STRIKES)
        set_aside(health, transfer, 0);
}

bool health_refresh(struct health *health, uint64_t asker)
{
    for (size_t i = 0; i < MIN(health->refresher_count, HEALTH_REFRESHERS); i++) {
        if (health->refreshers[i] == asker)
            return false;
    }
    health->refreshers[health->refresher_count++ % HEALTH_REFRESHERS] = asker;
    health->aside = (struct deadline){0};
    return true;
}
