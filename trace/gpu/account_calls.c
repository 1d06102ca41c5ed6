// What the graphics kernel's profiler events add to an account.
#include "trace/gpu/account.h"

#include "base/search.h"

static const gpu_found_calls *find_calls(struct accountant *accountant, uint32_t thread,
                                         struct span span)
{
    gpu_calls_during(&accountant->analysis->trace->gpu_calls, thread, span, &accountant->calls);
    accountant->steps_left -= (int64_t)accountant->calls.count;
    return &accountant->calls;
}

int64_t account_running_in_calls(struct accountant *accountant, const struct run *runs,
                                 size_t count)
{
    if (count == 0)
        return 0;
    int64_t running = 0;
    struct span span = {runs[0].span.from, runs[count - 1].span.to};
    const gpu_found_calls *calls = find_calls(accountant, runs[0].thread, span);
    VECTOR_FOR (call, calls) {
        if (call->depth > 0)
            continue;
        for (size_t at = SEARCH_FIRST(i, count, runs[i].span.to > call->span.from);
             at < count && runs[at].span.from < call->span.to; at++)
            running += span_length(span_overlap(runs[at].span, call->span));
    }
    return running;
}

void account_blindly(struct accountant *accountant, uint32_t thread, struct span span)
{
    struct clue clue = {.thread = thread};
    int64_t waiting = 0, working = 0;
    enum gpu_role outermost = GPU_ROLE_OTHER;
    const gpu_found_calls *calls = find_calls(accountant, thread, span);
    VECTOR_FOR (call, calls) {
        if (call->depth == 0)
            outermost = gpu_function_role(call->function);
        if (outermost == GPU_ROLE_OTHER)
            working += call->exclusive;
        else if (call->depth == 0 && gpu_role_waits_for_gpu(outermost))
            waiting += account_gpu_wait(accountant, span_overlap(call->span, span), true, clue);
    }
    clue.length = working;
    account_charge(accountant->account, CAUSE_DRIVER, clue);
    // Then nothing says when the thread waited, so it may have been all along.
    if (waiting == 0 && working < span_length(span) / 4)
        waiting = account_gpu_wait(accountant, span, false, clue);
    accountant->account->times[CAUSE_UNKNOWN] += MAX(span_length(span) - waiting - working, 0);
}

void account_name_call(struct accountant *accountant, struct span span, bool is_waiting,
                       struct clue *clue)
{
    int64_t longest = 0;
    const gpu_found_calls *calls = find_calls(accountant, clue->thread, span);
    VECTOR_FOR (call, calls) {
        enum gpu_role role = gpu_function_role(call->function);
        if ((is_waiting ? gpu_role_waits_for_gpu(role) : role == GPU_ROLE_OTHER) &&
            call->exclusive > MAX(longest, clue->length / 4)) {
            longest = call->exclusive;
            clue->function = call->function;
            clue->has_function = true;
        }
    }
}
