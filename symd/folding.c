#include "symd/folding.h"

#include "base/text.h"
#include "stacks/fold.h"
#include "stacks/markers.h"

// Inlining makes stacks deeper than they came.
#define FOLDED_FRAME_LIMIT (16 * WIRE_ADDRESS_LIMIT)

/** The request as a profile of addresses. */
struct recording {
    const struct wire_fold *fold;
    struct wire_warnings *warnings;
    struct stack_profile profile;
    uint32_t *module_numbers; // The profile's, for each module of the request.
    uint32_t *label_frames;   // The profile's, for each label that has been met.
    uint64_t *module_weights; // Of the stacks that end in each of the profile's modules.
    VECTOR(uint32_t) stack;   // The frames of the one that is being added, innermost first.
};

static void recording_deinit(struct recording *recording)
{
    stack_profile_deinit(&recording->profile);
    free(recording->module_numbers);
    free(recording->label_frames);
    free(recording->module_weights);
    VECTOR_FREE(&recording->stack);
}

static uint32_t record_module(struct stack_profile *profile, const struct wire_module *module)
{
    const char *name = *module->code_file ? module->code_file : module->debug_file;
    return stack_profile_module(
        profile, (struct stack_module){
                     .name = stack_profile_file_name(profile, text_base_name(bytes_of(name))),
                     .debug_file = stack_profile_text(profile, bytes_of(module->debug_file)),
                     .debug_id = stack_profile_text(profile, bytes_of(module->debug_id)),
                     .code_id = stack_profile_text(profile, bytes_of(module->code_id)),
                 });
}

// `inner` is the frame after it, or 0. Returns 0 if the frame makes no sense.
static uint32_t record_frame(struct recording *recording, const struct wire_fold_frame *frame,
                             uint32_t inner)
{
    const struct wire_fold *fold = recording->fold;
    struct stack_profile *profile = &recording->profile;
    if (frame->kind == FOLD_LABEL && frame->offset < fold->label_count) {
        uint32_t *known = &recording->label_frames[frame->offset];
        if (*known == 0)
            *known = stack_label_frame(profile, bytes_of(fold->labels[frame->offset]));
        return *known;
    }
    bool has_module = frame->module < fold->request.module_count;
    if (frame->kind > FOLD_EXACT || (!has_module && frame->module != WIRE_NO_MODULE))
        return 0;
    bool is_kernel = has_module ? fold->is_kernel[frame->module] : frame->offset >> 63;
    return stack_profile_frame(
        profile, (struct stack_frame){
                     .kind = FRAME_ADDRESS,
                     .module = has_module ? recording->module_numbers[frame->module] : 0,
                     .number = frame->offset,
                     .is_kernel = is_kernel,
                     .is_return_address = frame->kind == FOLD_ADDRESS &&
                                          stack_profile_is_return(profile, is_kernel, inner),
                 });
}

static uint32_t record_bad_frame(struct recording *recording, const struct wire_fold_frame *frame,
                                 size_t stack, size_t depth)
{
    if (frame->kind < FOLD_BAD && !wire_warnings_are_full(recording->warnings)) {
        AUTO_FREE char *warning =
            memory_printf("stacks[%zu].frames[%zu]: there is no such %s", stack, depth,
                          frame->kind == FOLD_LABEL ? "label" : "module");
        wire_warnings_add(recording->warnings, warning);
    }
    uint32_t text = stack_profile_text(&recording->profile, bytes_of("[bad frame]"));
    return stack_profile_frame(&recording->profile,
                               (struct stack_frame){.kind = FRAME_MARKER, .text = text});
}

static void record_stack(struct recording *recording, size_t nth, size_t first_frame)
{
    struct stack_profile *profile = &recording->profile;
    const struct wire_stack *stack = &recording->fold->stacks[nth];
    uint32_t frame = 0;
    for (size_t at = stack->depth; at-- > 0;) {
        const struct wire_fold_frame *given = &recording->fold->frames[first_frame + at];
        frame =
            record_frame(recording, given, frame) ?: record_bad_frame(recording, given, nth, at);
        VECTOR_PUSH(&recording->stack, frame);
    }
    if (stack->depth == 0)
        VECTOR_PUSH(&recording->stack, stack_marker_frame(profile, MARKER_NO_STACK));
    uint32_t node = 0;
    while (recording->stack.count > 0)
        node = stack_trie_child(&profile->trie, node,
                                recording->stack.items[--recording->stack.count]);
    stack_profile_add_weight(profile, node, stack->weight);
    recording->module_weights[stack_profile_leaf(profile, node)->module] += stack->weight;
}

static enum status record(struct recording *recording, struct error *err)
{
    const struct wire_fold *fold = recording->fold;
    stack_profile_init(&recording->profile);
    recording->module_numbers = NEW_ARRAY(uint32_t, fold->request.module_count);
    for (size_t i = 0; i < fold->request.module_count; i++)
        recording->module_numbers[i] =
            record_module(&recording->profile, &fold->request.modules[i]);
    recording->label_frames = NEW_ARRAY(uint32_t, fold->label_count);
    recording->module_weights = NEW_ARRAY(uint64_t, recording->profile.modules.count);
    uint64_t total = 0;
    for (size_t i = 0, first = 0; i < fold->stack_count; first += fold->stacks[i++].depth) {
        if (__builtin_add_overflow(total, fold->stacks[i].weight, &total))
            return FAIL(err, STATUS_OVER_LIMIT, "stacks[%zu]: the weights add up past 64 bits", i);
        record_stack(recording, i, first);
    }
    return STATUS_OK;
}

// A module that is listed twice is one module of the profile, and its first listing answers for it.
static enum status look_up(struct folding *folding, const struct inquiry_desk *desk,
                           const struct recording *recording, const struct stack_lookups *lookups,
                           struct error *err, const struct wire_symbols **symbols)
{
    struct wire_request *request = &folding->request;
    *request = recording->fold->request;
    struct wire_module *modules =
        ARENA_ARRAY(&folding->arena, struct wire_module, request->module_count);
    VECTOR_RESERVE(&folding->modules, request->module_count);
    for (size_t i = 0; i < request->module_count; i++) {
        uint32_t number = recording->module_numbers[i];
        modules[i] = request->modules[i];
        modules[i].weight = MAX(modules[i].weight, recording->module_weights[number]);
        if (symbols[number])
            continue;
        symbols[number] = &folding->modules.items[i].symbols;
        const size_t *start = &lookups->module_starts[number];
        modules[i].addresses = lookups->addresses + start[0];
        modules[i].address_count = start[1] - start[0];
    }
    request->modules = modules;
    TRY(inquiry_open(desk, request, err, &folding->inquiry));
    for (size_t i = 0; i < folding->inquiry.warning_count; i++)
        wire_warnings_add(recording->warnings, folding->inquiry.warnings[i]);
    for (size_t i = 0; i < request->module_count; i++)
        inquiry_answer(&folding->inquiry, i, &folding->modules.items[folding->modules.count++]);
    return STATUS_OK;
}

static void sites_at(void *context, uint32_t module, size_t nth, stack_sites *sites)
{
    const struct wire_symbols *symbols = ((const struct wire_symbols **)context)[module];
    if (symbols->status != SYMBOLS_FOUND)
        return;
    wire_symbols_read_ahead(symbols, nth);
    for (uint32_t number = symbols->answers[nth].frame; number != 0;) {
        const struct wire_frame *frame = &symbols->frames[number - 1];
        VECTOR_PUSH(sites, (struct stack_site){wire_string(symbols, frame->function),
                                               wire_string(symbols, frame->file), frame->line});
        number = frame->caller;
    }
}

static int heavier_first(const void *left_item, const void *right_item, void *profile)
{
    uint32_t left = *(const uint32_t *)left_item, right = *(const uint32_t *)right_item;
    return COMPARE(stack_profile_weight(profile, right), stack_profile_weight(profile, left))
               ?: COMPARE(left, right);
}

static void list_labels(struct folding *folding, const struct stack_profile *named)
{
    SCOPED(buffer_deinit) struct buffer label = {0};
    for (size_t frame = 1; frame < named->frames.count; frame++) {
        label.size = 0;
        stack_frame_add_label(named, &named->frames.items[frame], &label);
        VECTOR_PUSH(&folding->folded.labels, arena_text(&folding->arena, buffer_bytes(&label)));
    }
}

static enum status list_stacks(struct stack_profile *named, struct error *err,
                               struct wire_folded *folded)
{
    const struct stack_node *nodes = named->trie.nodes.items;
    AUTO_FREE uint32_t *depths = NEW_ARRAY(uint32_t, named->trie.nodes.count);
    AUTO_FREE uint32_t *leaves = NEW_ARRAY(uint32_t, named->trie.nodes.count);
    size_t leaf_count = 0, frame_count = 0;
    for (uint32_t at = 1; at < named->trie.nodes.count; at++) {
        depths[at] = depths[nodes[at].parent] + 1;
        if (stack_profile_weight(named, at) > 0) {
            leaves[leaf_count++] = at;
            frame_count += depths[at];
        }
    }
    if (frame_count > FOLDED_FRAME_LIMIT)
        return FAIL(err, STATUS_OVER_LIMIT, "the reply has over %zu frames; send fewer stacks",
                    FOLDED_FRAME_LIMIT);
    qsort_r(leaves, leaf_count, sizeof(*leaves), heavier_first, named);
    VECTOR_RESERVE(&folded->frames, frame_count);
    for (size_t i = 0; i < leaf_count; i++) {
        uint32_t leaf = leaves[i];
        VECTOR_PUSH(&folded->stacks,
                    (struct wire_stack){stack_profile_weight(named, leaf), depths[leaf]});
        size_t place = folded->frames.count += depths[leaf];
        for (uint32_t at = leaf; at != 0; at = nodes[at].parent)
            folded->frames.items[--place] = (uint32_t)nodes[at].frame - 1;
    }
    return STATUS_OK;
}

enum status folding_run(struct folding *folding, const struct inquiry_desk *desk,
                        const struct wire_fold *fold, struct wire_warnings *warnings,
                        struct error *err)
{
    SCOPED(recording_deinit) struct recording recording = {.fold = fold, .warnings = warnings};
    TRY(record(&recording, err));
    SCOPED(stack_lookups_deinit) struct stack_lookups lookups;
    stack_lookups_init(&lookups, &recording.profile);
    AUTO_FREE const struct wire_symbols **symbols =
        NEW_ARRAY(const struct wire_symbols *, recording.profile.modules.count);
    TRY(look_up(folding, desk, &recording, &lookups, err, symbols));

    struct stack_naming naming = {.sites_at = sites_at,
                                  .context = symbols,
                                  .inlines = fold->inlines,
                                  .lines = fold->lines,
                                  .keep_offsets = fold->keep_offsets};
    SCOPED(stack_profile_deinit) struct stack_profile named;
    stack_profile_init(&named);
    free(stack_fold(&recording.profile, &lookups, &naming, &named));
    VECTOR_FOR (module, &folding->modules)
        answers_drop_tables(module);
    list_labels(folding, &named);
    return list_stacks(&named, err, &folding->folded);
}

void folding_deinit(struct folding *folding)
{
    wire_folded_deinit(&folding->folded);
    inquiry_close(&folding->inquiry);
    VECTOR_FOR (module, &folding->modules)
        answers_deinit(module);
    VECTOR_FREE(&folding->modules);
    arena_deinit(&folding->arena);
}
