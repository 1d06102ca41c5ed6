#include "cli/naming.h"

#include "base/deadline.h"
#include "base/text.h"
#include "cli/module_batch.h"
#include "cli/source_notes.h"
#include "stacks/fold.h"
#include "trace/trace.h"

#define NO_IDENTITY "the trace does not say which PDB it needs"
#define NO_BUILD_ID                                                                                \
    "the recording does not say which build it was, or where, and no file here is known to be it"

static void sites_at(void *context, uint32_t module, size_t nth, stack_sites *sites)
{
    const struct symd_answer *answers = ((const struct symd_answer **)context)[module];
    for (const struct symd_frame *frame = answers ? answers[nth].frame : NULL; frame;
         frame = frame->caller)
        VECTOR_PUSH(sites, (struct stack_site){
                               {(const uint8_t *)frame->function, frame->function_length},
                               {(const uint8_t *)frame->file, frame->file_length},
                               frame->line,
                           });
}

// For each module, the weight of the stacks that end in it. Idle stacks do not make it urgent.
static uint64_t *weigh_modules(const struct stack_profile *profile)
{
    uint64_t *weights = NEW_ARRAY(uint64_t, profile->modules.count);
    AUTO_FREE bool *is_idle = NEW_ARRAY(bool, profile->trie.nodes.count);
    for (uint32_t at = 1; at < profile->trie.nodes.count; at++) {
        uint32_t parent = profile->trie.nodes.items[at].parent;
        is_idle[at] =
            parent ? is_idle[parent] : stack_frame_is_idle_process(stack_profile_leaf(profile, at));
        if (stack_profile_weight(profile, at) > 0 && !is_idle[at])
            weights[stack_profile_leaf(profile, at)->module] += stack_profile_weight(profile, at);
    }
    return weights;
}

static size_t count_lookups(const struct stack_lookups *lookups, uint32_t module)
{
    return lookups->module_starts[module + 1] - lookups->module_starts[module];
}

static bool is_asked_for(const struct stack_profile *profile, const struct stack_lookups *lookups,
                         uint32_t module)
{
    return stack_module_has_key(&profile->modules.items[module]) &&
           count_lookups(lookups, module) > 0;
}

static struct symd_result *resolve(const struct naming_request *request,
                                   const struct stack_lookups *lookups)
{
    const struct stack_profile *recorded = request->recorded;
    AUTO_FREE uint64_t *weights = weigh_modules(recorded);
    SCOPED(module_batch_deinit) struct module_batch batch = {0};
    for (uint32_t number = 1; number < recorded->modules.count; number++) {
        if (!is_asked_for(recorded, lookups, number))
            continue;
        struct symd_module *module =
            module_batch_add(&batch, recorded, number, weights[number], request->input);
        module->addresses = lookups->addresses + lookups->module_starts[number];
        module->address_count = count_lookups(lookups, number);
    }
    if (batch.modules.count == 0)
        return NULL;
    return symd_resolve(request->client, batch.modules.items, batch.modules.count,
                        request->time_left / MILLISECOND);
}

static struct module_outcome outcome_of(const struct stack_module *module, const char *name,
                                        const struct symd_symbols *symbols, struct arena *arena)
{
    // The vDSO is made of a few exported functions, and is as good as whole without DWARF.
    if (symbols->status == SYMD_FOUND && strcmp(name, "[vdso]") == 0)
        return (struct module_outcome){SYMBOLS_FOUND, "", NULL};
    bool is_image_only = symbols->status == SYMD_FOUND && symbols->shortfall != SYMD_FOUND;
    struct module_outcome outcome = {
        .status = (enum symbol_status)(is_image_only ? symbols->shortfall : symbols->status),
        .detail = arena_printf(arena, "%s%s", symbols->detail,
                               is_image_only ? "; its names are from its image alone" : ""),
        .inferred_key =
            *symbols->inferred_key ? arena_text(arena, bytes_of(symbols->inferred_key)) : NULL,
    };
    if (module->debug_id == 0 && symbols->status == SYMD_NOT_FOUND) {
        outcome.status = SYMBOLS_NO_IDENTITY;
        outcome.detail = arena_printf(arena, NO_IDENTITY ", and its image is %s", symbols->detail);
    }
    return outcome;
}

static struct module_outcome outcome_without_key(const char *name, enum trace_format format)
{
    if (format == FORMAT_PERF_DATA)
        return (struct module_outcome){SYMBOLS_NO_IDENTITY, NO_BUILD_ID, NULL};
    return (struct module_outcome){
        SYMBOLS_NO_IDENTITY,
        trace_name_is_precompiled(bytes_of(name))
            ? "what .NET 3.5 or older precompiled has no PDB, even in a merged trace"
            : NO_IDENTITY,
        NULL};
}

struct naming_result naming_fold(const struct naming_request *request, struct arena *arena,
                                 struct stack_profile *named)
{
    const struct stack_profile *recorded = request->recorded;
    SCOPED(stack_lookups_deinit) struct stack_lookups lookups;
    stack_lookups_init(&lookups, recorded);
    struct symd_result *result = request->client ? resolve(request, &lookups) : NULL;

    struct module_outcome *outcomes =
        ARENA_ARRAY(arena, struct module_outcome, recorded->modules.count);
    AUTO_FREE const struct symd_answer **answers =
        NEW_ARRAY(const struct symd_answer *, recorded->modules.count);
    for (uint32_t module = 1, nth = 0; module < recorded->modules.count; module++) {
        // Frames that came with their names need no symbols.
        outcomes[module] =
            count_lookups(&lookups, module) > 0
                ? outcome_without_key(stack_module_name(recorded, module), request->input->format)
                : (struct module_outcome){SYMBOLS_FOUND, "", NULL};
        if (!is_asked_for(recorded, &lookups, module))
            continue;
        static const struct symd_symbols unasked = {
            .status = SYMD_PENDING, .detail = "not looked up", .inferred_key = ""};
        const struct symd_symbols *symbols = result ? symd_result_symbols(result, nth++) : &unasked;
        outcomes[module] = outcome_of(&recorded->modules.items[module],
                                      stack_module_name(recorded, module), symbols, arena);
        answers[module] = symbols->answers;
    }
    struct stack_naming naming = {sites_at, answers, !request->no_inlines, request->lines,
                                  request->keep_offsets};
    struct naming_result told = {stack_fold(recorded, &lookups, &naming, named), outcomes,
                                 source_notes_of(result, arena)};
    symd_result_destroy(result);
    return told;
}
