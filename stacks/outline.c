#include "stacks/outline.h"

#define NO_GROUP UINT32_MAX

// Every node but the root, by the rank of its frame. A counting sort, since ranks are dense.
static uint32_t *nodes_by_rank(const struct stack_profile *profile, const uint32_t *frame_ranks)
{
    const struct stack_node *nodes = profile->trie.nodes.items;
    size_t count = profile->trie.nodes.count;
    AUTO_FREE uint32_t *starts = NEW_ARRAY(uint32_t, profile->frames.count + 1);
    for (size_t node = 1; node < count; node++)
        starts[frame_ranks[nodes[node].frame] + 1]++;
    for (size_t rank = 0; rank < profile->frames.count; rank++)
        starts[rank + 1] += starts[rank];
    uint32_t *sorted = NEW_ARRAY(uint32_t, count);
    for (uint32_t node = 1; node < count; node++)
        sorted[starts[frame_ranks[nodes[node].frame]]++] = node;
    return sorted;
}

struct placement {
    uint64_t total;
    uint32_t size;  // Of its subtree.
    uint32_t row;   // First counted from its parent's row, then from the start.
    uint32_t taken; // The rows given to its children so far.
};

// Parents have lower numbers than their children, so three sweeps do the work of a recursion.
void stack_outline_init(struct stack_outline *outline, const struct stack_profile *profile,
                        const uint32_t *frame_ranks)
{
    const struct stack_node *nodes = profile->trie.nodes.items;
    uint32_t count = (uint32_t)profile->trie.nodes.count;
    AUTO_FREE struct placement *places = NEW_ARRAY(struct placement, count);
    for (uint32_t node = count; node-- > 0;) {
        places[node].total += stack_profile_weight(profile, node);
        places[node].size += places[node].total > 0 || node == 0;
        if (node > 0) {
            places[nodes[node].parent].total += places[node].total;
            places[nodes[node].parent].size += places[node].size;
        }
    }

    AUTO_FREE uint32_t *order = frame_ranks ? nodes_by_rank(profile, frame_ranks) : NULL;
    for (uint32_t i = 0; i + 1 < count; i++) {
        uint32_t node = order ? order[i] : i + 1;
        struct placement *parent = &places[nodes[node].parent];
        places[node].row = 1 + parent->taken;
        parent->taken += places[node].size;
    }

    *outline = (struct stack_outline){profile, NEW_ARRAY(struct stack_row, places[0].size),
                                      places[0].size};
    for (uint32_t node = 0; node < count; node++) {
        struct placement *place = &places[node];
        if (place->size == 0)
            continue;
        place->row += places[nodes[node].parent].row;
        outline->rows[place->row] = (struct stack_row){
            .self = stack_profile_weight(profile, node),
            .total = place->total,
            .node = node,
            .frame = (uint32_t)nodes[node].frame,
            .end = place->row + place->size,
            .is_idle = nodes[node].parent == 0 &&
                       stack_frame_is_idle_process(stack_profile_leaf(profile, node)),
        };
    }
}

void stack_outline_deinit(struct stack_outline *outline)
{
    free(outline->rows);
    *outline = (struct stack_outline){0};
}

static uint32_t group_of(const struct stack_profile *profile, uint32_t frame_number,
                         enum stack_grouping grouping)
{
    const struct stack_frame *frame = &profile->frames.items[frame_number];
    if (grouping == BY_PROCESS)
        return frame->kind == FRAME_PROCESS ? frame_number : NO_GROUP;
    if (!stack_frame_is_code(frame))
        return NO_GROUP;
    return grouping == BY_MODULE ? frame->module : frame_number;
}

struct tally {
    uint64_t self, total;
    uint32_t counted_until; // Rows before this are inside a subtree that is in the total.
};

static void tally_rows(const struct stack_row *rows, uint32_t start, uint32_t end,
                       const uint32_t *group_of_frame, struct tally *tallies)
{
    for (uint32_t at = start; at < end; at++) {
        const struct stack_row *row = &rows[at];
        struct tally *tally = &tallies[group_of_frame[row->frame]];
        bool is_outermost = at >= tally->counted_until;
        tally->self += row->self;
        tally->total += is_outermost ? row->total : 0;
        tally->counted_until = MAX(tally->counted_until, row->end);
    }
}

void stack_outline_sum(const struct stack_outline *outline, enum stack_grouping grouping,
                       enum stack_part part, stack_sums *sums)
{
    const struct stack_profile *profile = outline->profile;
    uint32_t group_count =
        (uint32_t)(grouping == BY_MODULE ? profile->modules.count : profile->frames.count);
    // One more tally takes the frames that are in no group.
    AUTO_FREE struct tally *tallies = NEW_ARRAY(struct tally, group_count + 1);
    AUTO_FREE uint32_t *group_of_frame = NEW_ARRAY(uint32_t, profile->frames.count);
    for (uint32_t frame = 0; frame < profile->frames.count; frame++)
        group_of_frame[frame] = MIN(group_of(profile, frame, grouping), group_count);

    for (uint32_t at = 1; at < outline->count; at = outline->rows[at].end) {
        if (part & (outline->rows[at].is_idle ? IDLE_STACKS : BUSY_STACKS))
            tally_rows(outline->rows, at, grouping == BY_PROCESS ? at + 1 : outline->rows[at].end,
                       group_of_frame, tallies);
    }
    for (uint32_t group = 0; group < group_count; group++) {
        if (tallies[group].total > 0)
            VECTOR_PUSH(sums, (struct stack_sum){tallies[group].self, tallies[group].total, group});
    }
}
