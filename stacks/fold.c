#include "stacks/fold.h"

static bool needs_lookup(const struct stack_frame *frame)
{
    return frame->kind == FRAME_ADDRESS && frame->module != 0;
}

void stack_lookups_init(struct stack_lookups *lookups, const struct stack_profile *profile)
{
    // Each start is counted one entry late, and comes to its place as its module is filled.
    size_t *starts = NEW_ARRAY(size_t, profile->modules.count + 2);
    VECTOR_FOR (frame, &profile->frames)
        starts[frame->module + 2] += needs_lookup(frame);
    for (size_t module = 0; module < profile->modules.count; module++)
        starts[module + 2] += starts[module + 1];

    size_t count = starts[profile->modules.count + 1];
    *lookups =
        (struct stack_lookups){NEW_ARRAY(uint64_t, count), NEW_ARRAY(uint32_t, count), starts};
    VECTOR_FOR (frame, &profile->frames) {
        if (!needs_lookup(frame))
            continue;
        size_t at = starts[frame->module + 1]++;
        lookups->addresses[at] = frame->number - (frame->is_return_address && frame->number > 0);
        lookups->frames[at] = (uint32_t)(frame - profile->frames.items);
    }
}

void stack_lookups_deinit(struct stack_lookups *lookups)
{
    free(lookups->addresses);
    free(lookups->frames);
    free(lookups->module_starts);
}

/** What a recorded frame becomes. */
struct renaming {
    uint32_t frame;
    bool is_interrupt, is_kernel;
};

struct folding {
    const struct stack_profile *recorded;
    const struct stack_naming *naming;
    struct stack_profile *named;
    struct renaming *renamings;
    stack_sites sites;
    struct map frame_of_text; // By where a name lies, which saves reading it again.
};

static uint32_t named_frame(struct folding *folding, uint32_t module, const struct stack_site *site)
{
    uint64_t key = (uintptr_t)site->function.data;
    uint32_t number = map_get(&folding->frame_of_text, key);
    if (number == 0) {
        struct stack_frame frame = {.kind = FRAME_FUNCTION,
                                    .module = module,
                                    .text = pool_intern(&folding->named->text, site->function)};
        number = stack_profile_frame(folding->named, frame);
        map_put(&folding->frame_of_text, key, number);
    }
    return number;
}

static uint32_t unnamed_frame(struct folding *folding, uint32_t module, uint32_t recorded_frame)
{
    struct stack_frame frame = {.kind = FRAME_FUNCTION, .module = module};
    if (folding->naming->keep_offsets) {
        frame.kind = FRAME_ADDRESS;
        frame.number = folding->recorded->frames.items[recorded_frame].number;
    }
    return stack_profile_frame(folding->named, frame);
}

// One module at a time, so that its names stay in the processor's cache.
static void name_module(struct folding *folding, const struct stack_lookups *lookups,
                        uint32_t module)
{
    const struct stack_profile *recorded = folding->recorded;
    struct bytes name = pool_bytes(&recorded->text, recorded->modules.items[module].name);
    uint32_t merged = stack_profile_module(
        folding->named,
        (struct stack_module){.name = stack_profile_file_name(folding->named, name)});
    size_t start = lookups->module_starts[module];
    for (size_t at = start; at < lookups->module_starts[module + 1]; at++) {
        stack_sites *sites = &folding->sites;
        sites->count = 0;
        folding->naming->sites_at(folding->naming->context, module, at - start, sites);
        folding->renamings[lookups->frames[at]].frame =
            sites->count > 0 ? named_frame(folding, merged, &sites->items[sites->count - 1])
                             : unnamed_frame(folding, merged, lookups->frames[at]);
    }
    map_deinit(&folding->frame_of_text);
}

static void name_frames(struct folding *folding, const struct stack_lookups *lookups)
{
    const struct stack_profile *recorded = folding->recorded;
    for (size_t i = 1; i < recorded->frames.count; i++) {
        const struct stack_frame *from = &recorded->frames.items[i];
        folding->renamings[i] = (struct renaming){.is_interrupt = from->kind == FRAME_INTERRUPT,
                                                  .is_kernel = from->is_kernel};
        if (needs_lookup(from))
            continue;
        struct stack_frame to = {.kind = FRAME_FUNCTION};
        if (from->kind != FRAME_ADDRESS)
            to = (struct stack_frame){.kind = from->kind,
                                      .number = from->number,
                                      .text = pool_intern(&folding->named->text,
                                                          pool_bytes(&recorded->text, from->text))};
        folding->renamings[i].frame = stack_profile_frame(folding->named, to);
    }
    for (uint32_t module = 1; module < recorded->modules.count; module++)
        name_module(folding, lookups, module);
    VECTOR_FREE(&folding->sites);
}

void stack_fold(const struct stack_profile *recorded, const struct stack_lookups *lookups,
                const struct stack_naming *naming, struct stack_profile *named)
{
    AUTO_FREE struct renaming *renamings = NEW_ARRAY(struct renaming, recorded->frames.count);
    struct folding folding = {
        .recorded = recorded, .naming = naming, .named = named, .renamings = renamings};
    name_frames(&folding, lookups);

    struct folded {
        uint32_t stack : 31, in_interrupt : 1;
    };
    size_t count = recorded->trie.nodes.count;
    AUTO_FREE struct folded *results = NEW_ARRAY(struct folded, count);
    VECTOR_RESERVE(&named->trie.nodes, count);
    for (uint32_t at = 1; at < count; at++) {
        const struct stack_node *node = &recorded->trie.nodes.items[at];
        const struct renaming *renaming = &renamings[node->frame];
        struct folded result = results[node->parent];
        // The code that an interrupt landed on did not call it, and is not billed for it.
        if (!result.in_interrupt || renaming->is_kernel)
            result.stack = stack_trie_child(&named->trie, result.stack, renaming->frame);
        result.in_interrupt |= renaming->is_interrupt;
        results[at] = result;

        uint64_t weight = stack_profile_weight(recorded, at);
        if (weight > 0)
            stack_profile_add_weight(named, result.stack, weight);
    }
}
