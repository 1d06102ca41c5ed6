#include "stacks/fold.h"

#include "stacks/interrupted.h"

static bool needs_lookup(const struct stack_frame *frame)
{
    return frame->kind == FRAME_ADDRESS && frame->module != 0;
}

static bool *find_frames_to_look_up(const struct stack_profile *profile, const bool *is_needed)
{
    bool *wanted = NEW_ARRAY(bool, profile->frames.count);
    for (size_t node = 1; is_needed && node < profile->trie.nodes.count; node++)
        wanted[profile->trie.nodes.items[node].frame] |= is_needed[node];
    for (size_t frame = 0; frame < profile->frames.count; frame++)
        wanted[frame] =
            (wanted[frame] || !is_needed) && needs_lookup(&profile->frames.items[frame]);
    return wanted;
}

void stack_lookups_init(struct stack_lookups *lookups, const struct stack_profile *profile)
{
    bool *is_needed = profile->has_spare_stacks ? stack_profile_find_kept(profile, true) : NULL;
    AUTO_FREE bool *wanted = find_frames_to_look_up(profile, is_needed);
    // Each start is counted one entry late, and comes to its place as its module is filled.
    size_t *starts = NEW_ARRAY(size_t, profile->modules.count + 2);
    VECTOR_FOR (frame, &profile->frames)
        starts[frame->module + 2] += wanted[frame - profile->frames.items];
    for (size_t module = 0; module < profile->modules.count; module++)
        starts[module + 2] += starts[module + 1];

    size_t count = starts[profile->modules.count + 1];
    *lookups = (struct stack_lookups){NEW_ARRAY(uint64_t, count), NEW_ARRAY(uint32_t, count),
                                      starts, is_needed};
    VECTOR_FOR (frame, &profile->frames) {
        if (!wanted[frame - profile->frames.items])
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
    free(lookups->is_needed);
}

/** What a recorded frame becomes. */
struct renaming {
    uint32_t frame;
    uint32_t inlined; // Where the calls inlined into that start in their list, or 0.
    bool is_interrupt;
    uint8_t roles; // A set of enum frame_role.
};

/** Where a recorded stack stands, if it is in a DPC or an ISR. */
struct interrupted {
    struct interrupt_walk walk;
    uint32_t base; // The named stack that the interrupt's own frames go on.
};

struct folding {
    const struct stack_profile *recorded;
    const struct stack_naming *naming;
    struct stack_profile *named;
    struct renaming *renamings;
    uint32_t *merged_modules;
    stack_sites sites;
    VECTOR(uint32_t) inlined; // Runs of frames, outermost first, each ended by a 0.

    // By where a module's text lies, which saves reading it again.
    struct map text_ids, plain_frames;
};

static uint32_t text_id(struct folding *folding, struct bytes text)
{
    uint32_t id = map_get(&folding->text_ids, (uintptr_t)text.data);
    if (id == 0 && (id = pool_intern(&folding->named->text, text)) != 0)
        map_put(&folding->text_ids, (uintptr_t)text.data, id);
    return id;
}

static uint32_t named_frame(struct folding *folding, uint32_t module, const struct stack_site *site,
                            enum stack_frame_kind kind)
{
    struct stack_frame frame = {.kind = kind, .module = module};
    if (folding->naming->lines && site->line != 0) {
        frame.text = text_id(folding, site->function);
        frame.number = map_pair(text_id(folding, site->file), site->line);
        return stack_profile_frame(folding->named, frame);
    }
    uint64_t key = (uintptr_t)site->function.data << 1 | (kind == FRAME_INLINED);
    uint32_t number = map_get(&folding->plain_frames, key);
    if (number == 0) {
        frame.text = pool_intern(&folding->named->text, site->function);
        number = stack_profile_frame(folding->named, frame);
        map_put(&folding->plain_frames, key, number);
    }
    return number;
}

static void rename_from_sites(struct folding *folding, uint32_t module, struct renaming *renaming)
{
    const struct stack_site *innermost = folding->sites.items;
    const struct stack_site *site = innermost + folding->sites.count - 1;
    renaming->frame = named_frame(folding, module, site, FRAME_FUNCTION);
    if (site == innermost || !folding->naming->inlines)
        return;
    renaming->inlined = (uint32_t)folding->inlined.count;
    while (site != innermost)
        VECTOR_PUSH(&folding->inlined, named_frame(folding, module, --site, FRAME_INLINED));
    VECTOR_PUSH(&folding->inlined, 0);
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
    uint32_t merged = folding->merged_modules[module];
    uint8_t roles = stack_module_roles(bytes_of(stack_module_name(folding->recorded, module)));
    size_t start = lookups->module_starts[module];
    for (size_t at = start; at < lookups->module_starts[module + 1]; at++) {
        stack_sites *sites = &folding->sites;
        sites->count = 0;
        folding->naming->sites_at(folding->naming->context, module, at - start, sites);
        struct renaming *renaming = &folding->renamings[lookups->frames[at]];
        if (sites->count > 0)
            rename_from_sites(folding, merged, renaming);
        else
            renaming->frame = unnamed_frame(folding, merged, lookups->frames[at]);
        renaming->roles = roles;
        if ((roles & ROLE_IN_KERNEL_IMAGE) && sites->count > 0)
            renaming->roles |= stack_kernel_function_roles(sites->items[sites->count - 1].function);
    }
    map_deinit(&folding->text_ids);
    map_deinit(&folding->plain_frames);
}

static uint32_t *merge_modules(const struct stack_profile *recorded, struct stack_profile *named)
{
    uint32_t *merged = NEW_ARRAY(uint32_t, recorded->modules.count);
    for (uint32_t module = 1; module < recorded->modules.count; module++) {
        struct bytes name = pool_bytes(&recorded->text, recorded->modules.items[module].name);
        merged[module] = stack_profile_module(
            named, (struct stack_module){.name = stack_profile_file_name(named, name)});
    }
    return merged;
}

static uint32_t copy_text(struct folding *folding, uint32_t text)
{
    return pool_intern(&folding->named->text, pool_bytes(&folding->recorded->text, text));
}

// For a frame that needs no lookup. Returns 0 if it is left out.
static uint32_t copy_frame(struct folding *folding, const struct stack_frame *from)
{
    if (from->kind == FRAME_ADDRESS)
        return stack_profile_frame(folding->named, (struct stack_frame){.kind = FRAME_FUNCTION});
    if (from->kind == FRAME_INLINED && !folding->naming->inlines)
        return 0;
    struct stack_frame to = {.kind = from->kind,
                             .number = stack_frame_is_code(from) ? 0 : from->number,
                             .module = folding->merged_modules[from->module],
                             .text = copy_text(folding, from->text)};
    struct stack_position position = stack_frame_position(from);
    if (folding->naming->lines && position.line != 0)
        to.number = map_pair(copy_text(folding, position.file), position.line);
    return stack_profile_frame(folding->named, to);
}

static void name_frames(struct folding *folding, const struct stack_lookups *lookups)
{
    const struct stack_profile *recorded = folding->recorded;
    for (size_t i = 1; i < recorded->frames.count; i++) {
        const struct stack_frame *from = &recorded->frames.items[i];
        folding->renamings[i] = (struct renaming){.is_interrupt = from->kind == FRAME_INTERRUPT};
        if (!needs_lookup(from))
            folding->renamings[i].frame = copy_frame(folding, from);
    }
    for (uint32_t module = 1; module < recorded->modules.count; module++)
        name_module(folding, lookups, module);
    VECTOR_FREE(&folding->sites);
}

static uint32_t add_renamed(struct folding *folding, uint32_t stack,
                            const struct renaming *renaming)
{
    if (renaming->frame == 0)
        return stack;
    stack = stack_trie_child(&folding->named->trie, stack, renaming->frame);
    for (const uint32_t *frame = &folding->inlined.items[renaming->inlined]; *frame; frame++)
        stack = stack_trie_child(&folding->named->trie, stack, *frame);
    return stack;
}

// `onto` with the innermost `count` frames of a recorded stack inside it.
static uint32_t add_innermost(struct folding *folding, uint32_t onto, uint32_t recorded,
                              uint32_t count)
{
    const struct stack_node *nodes = folding->recorded->trie.nodes.items;
    for (; count > 0; count--) {
        uint32_t at = recorded;
        for (uint32_t i = 1; i < count; i++)
            at = nodes[at].parent;
        onto = add_renamed(folding, onto, &folding->renamings[nodes[at].frame]);
    }
    return onto;
}

// The code that an interrupt landed on did not call it, and is not billed for it.
static uint32_t add_in_interrupt(struct folding *folding, uint32_t stack, uint32_t at,
                                 struct interrupted *state)
{
    const struct stack_profile *recorded = folding->recorded;
    const struct stack_node *nodes = recorded->trie.nodes.items, *node = &nodes[at];
    const struct stack_frame *frame = stack_profile_leaf(recorded, at);
    const struct renaming *renaming = &folding->renamings[node->frame];
    if (!stack_frame_is_code(frame)) {
        if (renaming->is_interrupt)
            state->walk = interrupt_walk_start(recorded, at);
        else
            interrupt_walk_pass(&state->walk, recorded, frame);
        return frame->is_kernel ? (state->base = add_renamed(folding, stack, renaming)) : stack;
    }
    if (!frame->is_kernel) {
        state->walk.kernel_run = 0;
        return stack;
    }
    uint32_t kept = interrupt_walk_step(&state->walk, renaming->roles,
                                        folding->renamings[nodes[node->parent].frame].roles);
    if (kept != WALK_KEEPS_ALL)
        stack = add_innermost(folding, state->base, node->parent, kept);
    return add_renamed(folding, stack, renaming);
}

uint32_t *stack_fold(const struct stack_profile *recorded, const struct stack_lookups *lookups,
                     const struct stack_naming *naming, struct stack_profile *named)
{
    AUTO_FREE struct renaming *renamings = NEW_ARRAY(struct renaming, recorded->frames.count);
    AUTO_FREE uint32_t *merged_modules = merge_modules(recorded, named);
    struct folding folding = {.recorded = recorded,
                              .naming = naming,
                              .named = named,
                              .renamings = renamings,
                              .merged_modules = merged_modules};
    VECTOR_PUSH(&folding.inlined, 0);
    name_frames(&folding, lookups);

    size_t count = recorded->trie.nodes.count;
    uint32_t *results = NEW_ARRAY(uint32_t, count);
    AUTO_FREE struct interrupted *states = NEW_ARRAY(struct interrupted, count);
    VECTOR_RESERVE(&named->trie.nodes, count);
    for (uint32_t at = 1; at < count; at++) {
        if (lookups->is_needed && !lookups->is_needed[at])
            continue;
        const struct stack_node *node = &recorded->trie.nodes.items[at];
        const struct renaming *renaming = &renamings[node->frame];
        uint32_t stack = results[node->parent];
        if (renaming->is_interrupt || states[node->parent].walk.is_inside) {
            states[at] = states[node->parent];
            stack = add_in_interrupt(&folding, stack, at, &states[at]);
        } else {
            stack = add_renamed(&folding, stack, renaming);
        }
        results[at] = stack;

        uint64_t weight = stack_profile_weight(recorded, at);
        if (weight > 0)
            stack_profile_add_weight(named, stack, weight);
    }
    VECTOR_FREE(&folding.inlined);
    return results;
}
