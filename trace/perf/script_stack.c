#include "trace/perf/script_stack.h"

#include "base/text.h"
#include "trace/perf/script_line.h"

#define MEMO_COUNT (1U << 18)

/** Half of a 128-bit hash picks a pair of memos, and the other half must match. */
struct memo {
    uint64_t check;
    uint32_t number : 31; // Of a frame or a stack; 0 if the memo is new.
    uint32_t is_inlined : 1;
    uint32_t address;
};

void script_stack_init(struct script_stack *stack, struct stack_profile *profile)
{
    *stack = (struct script_stack){
        .profile = profile,
        .line_memos = NEW_ARRAY(struct memo, MEMO_COUNT),
        .name_memos = NEW_ARRAY(struct memo, MEMO_COUNT),
        .stack_memos = NEW_ARRAY(struct memo, MEMO_COUNT),
    };
}

void script_stack_deinit(struct script_stack *stack)
{
    VECTOR_FREE(&stack->frames);
    VECTOR_FREE(&stack->addresses);
    free(stack->line_memos);
    free(stack->name_memos);
    free(stack->stack_memos);
}

static inline struct memo *pair_of(struct memo *memos, XXH128_hash_t hash)
{
    return &memos[hash.low64 & (MEMO_COUNT - 2)];
}

struct hashed_line script_stack_hash(const struct script_stack *stack, struct bytes line)
{
    XXH128_hash_t hash = XXH3_128bits(line.data, line.size);
    __builtin_prefetch(pair_of(stack->line_memos, hash));
    __builtin_prefetch(pair_of(stack->line_memos, hash) + 1);
    return (struct hashed_line){line, hash};
}

static inline struct memo *recall(struct memo *memos, XXH128_hash_t hash)
{
    struct memo *pair = pair_of(memos, hash);
    if (pair[0].check == hash.high64)
        return pair;
    // What is used twice moves to the front, where what comes only once cannot displace it.
    if (pair[1].check == hash.high64) {
        struct memo found = pair[1];
        pair[1] = pair[0];
        pair[0] = found;
        return pair;
    }
    pair[1] = (struct memo){.check = hash.high64};
    return &pair[1];
}

static uint32_t frame_of(struct script_stack *stack, const struct script_frame *parsed)
{
    bool is_kernel = parsed->address >> 63 || bytes_start_with(parsed->module, bytes_of("vmlinux"));
    uint64_t seed = hash_bytes(parsed->module) + (is_kernel ? 2U : 0U) + parsed->is_inlined;
    struct memo *memo = recall(
        stack->name_memos, XXH3_128bits_withSeed(parsed->symbol.data, parsed->symbol.size, seed));
    if (memo->number != 0)
        return memo->number;
    struct stack_profile *profile = stack->profile;
    struct stack_module module = {.name = stack_profile_text(profile, parsed->module)};
    struct stack_frame frame = {
        .kind = parsed->is_inlined ? FRAME_INLINED : FRAME_FUNCTION,
        .module = module.name ? stack_profile_module(profile, module) : 0,
        .text = stack_profile_text(profile, parsed->symbol),
        .is_kernel = is_kernel,
    };
    memo->number = stack_profile_frame(profile, frame) & INT32_MAX;
    return memo->number;
}

static bool learn_line(struct script_stack *stack, struct bytes line, struct memo *memo)
{
    struct script_frame parsed;
    if (!script_frame_parse(line, &parsed))
        return false;
    memo->number = frame_of(stack, &parsed) & INT32_MAX;
    memo->is_inlined = parsed.is_inlined;
    memo->address = (uint32_t)parsed.address;
    return true;
}

bool script_stack_add(struct script_stack *stack, const struct hashed_line *line)
{
    struct memo *memo = recall(stack->line_memos, line->hash);
    if (UNLIKELY(memo->number == 0) && !learn_line(stack, line->text, memo))
        return false;
    VECTOR_PUSH(&stack->frames, memo->number);
    VECTOR_PUSH(&stack->addresses, memo->address);
    stack->has_inlined |= memo->is_inlined;
    return true;
}

void script_stack_add_source(struct script_stack *stack, struct bytes line)
{
    struct script_source source = script_source_parse(line);
    uint32_t *number = &stack->frames.items[stack->frames.count - 1];
    struct stack_frame frame = stack->profile->frames.items[*number];
    if (source.line != 0 && frame.text != 0)
        frame.number = map_pair(stack_profile_text(stack->profile, source.file), source.line);
    frame.kind = source.is_inlined ? FRAME_INLINED : frame.kind;
    stack->has_inlined |= source.is_inlined;
    *number = stack_profile_frame(stack->profile, frame);
}

// perf gives an inlined call no file. It is in that of the frame outside it at the same address. If
// there is none, perf has marked the real function too, and its file is not known.
static void place_inlined(struct script_stack *stack)
{
    struct stack_profile *profile = stack->profile;
    uint32_t *frames = stack->frames.items, *addresses = stack->addresses.items;
    for (size_t at = stack->frames.count; at-- > 0;) {
        struct stack_frame frame = profile->frames.items[frames[at]];
        if (frame.kind != FRAME_INLINED)
            continue;
        if (at + 1 < stack->frames.count && addresses[at + 1] == addresses[at])
            frame.module = profile->frames.items[frames[at + 1]].module;
        else
            frame.kind = FRAME_FUNCTION;
        frames[at] = stack_profile_frame(profile, frame);
    }
}

uint32_t script_stack_finish(struct script_stack *stack, uint32_t root)
{
    if (stack->has_inlined)
        place_inlined(stack);
    VECTOR_PUSH(&stack->frames, root);
    struct memo *memo =
        recall(stack->stack_memos,
               XXH3_128bits(stack->frames.items, stack->frames.count * sizeof(uint32_t)));
    stack->frames.count--;
    if (memo->number == 0) {
        uint32_t node = root;
        for (size_t at = stack->frames.count; at-- > 0;)
            node = stack_trie_child(&stack->profile->trie, node, stack->frames.items[at]);
        memo->number = node & INT32_MAX;
    }
    return memo->number;
}
