#include "cache/upstream/retry.h"

#define MOST_RENEWALS 100
#define MOST_DOUBLINGS 7U

void retry_begin(struct retry *retry, const char *path)
{
    retry->path = path;
    retry->state = RETRY_RESTING;
}

void retry_reset(struct retry *retry)
{
    transfer_cancel(&retry->transfer);
    retry->transfer.is_hurried = false;
    *retry = (struct retry){.transfer = retry->transfer};
}

static double least_progress(const struct transfer_limits *limits)
{
    return (double)limits->low_speed * duration_seconds(limits->low_speed_time);
}

// Whether the try that has failed brought the file nearer. A drip does not count.
static bool renew(struct retry *retry, const struct transfer_limits *limits)
{
    const struct transfer *transfer = &retry->transfer;
    double least = transfer->fault == FAULT_TIMEOUT ? least_progress(limits) : 0;
    if (!transfer->body.validator || retry->renewals == MOST_RENEWALS ||
        (double)transfer->body.size <= (double)retry->longest_body + least)
        return false;
    retry->longest_body = transfer->body.size;
    retry->renewals++;
    retry->failures = 0;
    return true;
}

// Returns whether there is to be another try.
static bool take_fault(struct retry *retry, struct retry_terms *terms)
{
    struct transfer *transfer = &retry->transfer;
    const struct transfer_limits *limits = &transfer->sources->settings.transfer;
    bool timed_out = transfer->fault == FAULT_TIMEOUT, was_hurried = transfer->is_hurried;
    bool has_progressed = renew(retry, limits);
    if (!has_progressed) {
        retry->timeouts += timed_out;
        health_note_fault(terms->health, transfer, retry->timeouts > terms->timeouts);
        terms->timeouts = MAX(terms->timeouts, retry->timeouts);
    }
    // A server that has said nothing to anyone gets one more chance, and a short one.
    transfer->is_hurried =
        timed_out && !has_progressed && terms->health->answered_at < transfer->started_at;
    int64_t back_off = limits->back_off << MIN(retry->failures, MOST_DOUBLINGS);
    retry->rest = deadline_in(MAX(MIN(back_off, HEALTH_LONGEST_WAIT), transfer->retry_after));
    if (terms->is_probe)
        return false;
    if (++retry->failures < limits->tries && transfer->retry_after <= HEALTH_LONGEST_WAIT &&
        !(was_hurried && transfer->is_hurried))
        return true;
    health_note_failure(terms->health, transfer, terms->module, terms->started_at);
    return false;
}

static void watch(struct retry *retry, struct retry_terms *terms)
{
    struct transfer *transfer = &retry->transfer;
    transfer_check_pace(transfer);
    if (transfer->is_delivering && !retry->has_delivered) {
        retry->has_delivered = true;
        health_note_answer(terms->health);
    }
    double least = least_progress(&transfer->sources->settings.transfer);
    if (transfer->is_delivering &&
        (double)transfer->body.size > (double)retry->noted_size + least) {
        retry->noted_size = transfer->body.size;
        health_note_delivery(terms->health, transfer);
    }
    if (transfer->handle)
        return;
    if (transfer->fault == FAULT_NONE)
        health_note_answer(terms->health);
    bool goes_on = transfer->fault != FAULT_NONE && transfer->fault != FAULT_LASTING &&
                   take_fault(retry, terms);
    retry->state = goes_on ? RETRY_RESTING : RETRY_DONE;
}

// A file that is coming, or of which a part is kept, is worth finishing.
static bool is_shut_out(const struct retry *retry, const struct retry_terms *terms)
{
    return (retry->state == RETRY_RESTING || retry->state == RETRY_RUNNING) && !terms->is_probe &&
           health_is_set_aside(terms->health) && !retry->transfer.is_delivering &&
           retry->renewals == 0;
}

void retry_step(struct retry *retry, struct retry_terms *terms)
{
    struct transfer *transfer = &retry->transfer;
    if (retry->state == RETRY_RUNNING)
        watch(retry, terms);
    if (is_shut_out(retry, terms)) {
        transfer_cancel(transfer);
        transfer->status = terms->health->status;
        error_set(&transfer->reason, "%.600s; it is set aside for now, unless you use --refresh",
                  terms->health->reason.message);
        transfer->code = 0;
        retry->state = RETRY_DONE;
    } else if (retry->state == RETRY_RESTING && deadline_passed(retry->rest) &&
               (terms->is_probe || deadline_passed(terms->health->pause))) {
        transfer_start(transfer, retry->path);
        retry->state = RETRY_RUNNING;
    }
}
