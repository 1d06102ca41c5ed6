#include "cli/module_batch.h"

#include "index/identity.h"
#include "trace/companions.h"
#include "trace/perf/build_cache.h"

void module_batch_deinit(struct module_batch *batch)
{
    arena_deinit(&batch->arena);
    VECTOR_FREE(&batch->modules);
}

static const char *copy_text(struct module_batch *batch, const struct stack_profile *profile,
                             uint32_t text)
{
    return text ? arena_text(&batch->arena, pool_bytes(&profile->text, text)) : NULL;
}

static bool has_build_id(const struct symd_module *module)
{
    struct debug_id id;
    return module->debug_file && module->debug_id &&
           debug_id_parse(bytes_of(module->debug_id), &id) && id.kind == DEBUG_ID_ELF;
}

struct symd_module *module_batch_add(struct module_batch *batch,
                                     const struct stack_profile *profile, uint32_t number,
                                     uint64_t weight, struct trace_input *input)
{
    const struct stack_module *from = &profile->modules.items[number];
    struct symd_module module = {
        .debug_file = copy_text(batch, profile, from->debug_file),
        .debug_id = copy_text(batch, profile, from->debug_id),
        .code_file = copy_text(batch, profile, from->name),
        .code_id = copy_text(batch, profile, from->code_id),
        .weight = weight,
    };
    AUTO_VECTOR companion_list companions = {0};
    if (module.debug_id)
        companions_find(input, module.debug_file ?: "", module.debug_id, module.code_file ?: "",
                        &companions);
    else if (module.code_file)
        companions_find_by_image(input, module.code_file, module.code_id, &companions);
    AUTO_VECTOR perf_path_list copies = {0};
    if (has_build_id(&module))
        perf_find_build(&batch->arena, module.debug_file, module.debug_id, &copies);
    struct symd_file *files =
        ARENA_ARRAY(&batch->arena, struct symd_file, copies.count + companions.count);
    VECTOR_FOR (path, &copies)
        files[module.file_count++] = (struct symd_file){*path, NULL};
    VECTOR_FOR (companion, &companions)
        files[module.file_count++] = (struct symd_file){companion->path, companion->member};
    module.files = files;

    VECTOR_PUSH(&batch->modules, module);
    return &batch->modules.items[batch->modules.count - 1];
}
