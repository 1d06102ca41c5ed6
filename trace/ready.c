#include "trace/ready.h"

#include "base/text.h"
#include "stacks/markers.h"

void ready_stacks_deinit(struct ready_stacks *stacks)
{
    stack_profile_deinit(&stacks->profile);
    VECTOR_FREE(&stacks->periods);
}

static enum status check_filter(const struct stack_profile *profile,
                                const struct trace_filter *filter, struct error *err)
{
    bool has_names = false, has_pids = false;
    VECTOR_FOR (frame, &profile->frames) {
        if (frame->kind != FRAME_PROCESS)
            continue;
        has_names |= frame->text != 0;
        has_pids |= frame->number != STACK_UNKNOWN_PID && frame->number != 0;
    }
    if (!has_names && !has_pids)
        return FAIL(err, STATUS_USAGE, "--process cannot be used: the stacks name no processes");
    VECTOR_FOR (wanted, &filter->processes) {
        uint64_t pid;
        if (!has_pids && text_parse_decimal(bytes_of(*wanted), &pid) && pid != 0)
            return FAIL(err, STATUS_USAGE,
                        "--process %s cannot be used: the text has no process ids. Give a name, or "
                        "write the text with 'perf script -F +pid'",
                        *wanted);
    }
    return STATUS_OK;
}

enum status ready_stacks_filter(struct ready_stacks *stacks, const struct trace_filter *filter,
                                struct error *err)
{
    struct stack_profile *profile = &stacks->profile;
    if (filter->processes.count == 0 || profile->weights.count == 0)
        return STATUS_OK;
    TRY(check_filter(profile, filter, err));
    AUTO_FREE bool *is_taken = NEW_ARRAY(bool, profile->trie.nodes.count);
    for (uint32_t node = 1; node < profile->trie.nodes.count; node++) {
        uint32_t parent = profile->trie.nodes.items[node].parent;
        const struct stack_frame *frame = stack_profile_leaf(profile, node);
        is_taken[node] = frame->kind != FRAME_PROCESS
                             ? is_taken[parent]
                             : trace_filter_takes_process(filter, (uint32_t)frame->number,
                                                          pool_bytes(&profile->text, frame->text));
        if (!is_taken[node] && node < profile->weights.count)
            profile->weights.items[node] = 0;
        if (!is_taken[node] && node < stacks->periods.count)
            stacks->periods.items[node] = 0;
    }
    return STATUS_OK;
}

static struct cpu_facts count(struct stack_profile *profile)
{
    enum {
        IDLE = 1,
        NO_STACK = 2,
        TRUNCATED = 4
    };
    uint32_t no_stack = stack_marker_frame(profile, MARKER_NO_STACK);
    uint32_t truncated = stack_marker_frame(profile, MARKER_TRUNCATED);
    struct cpu_facts facts = {0};
    AUTO_FREE uint8_t *traits = NEW_ARRAY(uint8_t, profile->trie.nodes.count);
    for (uint32_t at = 1; at < profile->trie.nodes.count; at++) {
        const struct stack_node *node = &profile->trie.nodes.items[at];
        bool is_idle =
            node->parent == 0 && stack_frame_is_idle_process(stack_profile_leaf(profile, at));
        traits[at] = traits[node->parent] | (is_idle ? IDLE : 0) |
                     (node->frame == no_stack ? NO_STACK : 0) |
                     (node->frame == truncated ? TRUNCATED : 0);
        uint64_t weight = stack_profile_weight(profile, at);
        facts.samples += weight;
        if (traits[at] & IDLE)
            facts.idle += weight;
        else if (traits[at] & NO_STACK)
            facts.without_stack += weight;
        else if (traits[at] & TRUNCATED)
            facts.truncated += weight;
    }
    return facts;
}

void ready_stacks_hand_over(struct ready_stacks *stacks, struct analysis *analysis,
                            struct cpu_facts *facts)
{
    *facts = count(&stacks->profile);
    stack_profile_deinit(&analysis->stacks);
    analysis->stacks = stacks->profile;
    analysis->periods = stacks->periods;
    *stacks = (struct ready_stacks){0};
}
