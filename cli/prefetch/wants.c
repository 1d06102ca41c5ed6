#include "cli/prefetch/wants.h"

#include "base/text.h"

void wants_deinit(struct wants *wants)
{
    VECTOR_FREE(&wants->modules);
    pool_deinit(&wants->keys);
    arena_deinit(&wants->arena);
}

static const char *copy_text(struct wants *wants, const char *text)
{
    return arena_text(&wants->arena, bytes_of(text ?: ""));
}

static const char *copy_name(struct wants *wants, const char *path)
{
    SCOPED(buffer_deinit) struct buffer name = {0};
    text_add_clean(&name, text_trim(text_base_name(bytes_of(path ?: ""))));
    return copy_text(wants, buffer_text(&name));
}

static void add_key(struct buffer *out, const char *name, const char *id)
{
    text_add_lower(out, text_trim(text_base_name(bytes_of(name ?: ""))));
    buffer_add_u8(out, '/');
    text_add_lower(out, bytes_of(id ?: ""));
    buffer_add_u8(out, '/');
}

uint32_t wants_intern_key(struct pool *keys, const char *name, const char *id)
{
    SCOPED(buffer_deinit) struct buffer key = {0};
    add_key(&key, name, id);
    return pool_intern(keys, buffer_bytes(&key));
}

// The files count, since one trace may bring a PDB along that another has to have fetched.
static size_t place_of(struct wants *wants, const struct symd_module *module)
{
    SCOPED(buffer_deinit) struct buffer key = {0};
    add_key(&key, module->debug_file, module->debug_id);
    add_key(&key, module->code_file, module->code_id);
    for (size_t i = 0; i < module->file_count; i++)
        buffer_printf(&key, "\n%s\n%s", module->files[i].path, module->files[i].member ?: "");
    return pool_intern(&wants->keys, buffer_bytes(&key)) - 1;
}

enum status wants_add(struct wants *wants, const struct symd_module *module, struct error *err)
{
    size_t place = place_of(wants, module);
    if (place < wants->modules.count) {
        wants->modules.items[place].weight += module->weight;
        return STATUS_OK;
    }
    if (place >= MOST_WANTS)
        return FAIL(err, STATUS_OVER_LIMIT, "the inputs name over the limit of %d modules",
                    MOST_WANTS);
    struct symd_file *files = ARENA_ARRAY(&wants->arena, struct symd_file, module->file_count);
    for (size_t i = 0; i < module->file_count; i++) {
        const struct symd_file *file = &module->files[i];
        files[i] = (struct symd_file){copy_text(wants, file->path),
                                      file->member ? copy_text(wants, file->member) : NULL};
    }
    VECTOR_PUSH(&wants->modules, (struct symd_module){
                                     .debug_file = copy_name(wants, module->debug_file),
                                     .debug_id = copy_text(wants, module->debug_id),
                                     .code_file = copy_name(wants, module->code_file),
                                     .code_id = copy_text(wants, module->code_id),
                                     .files = files,
                                     .file_count = module->file_count,
                                     .weight = module->weight,
                                 });
    return STATUS_OK;
}

static int heavier_first(const void *left_pointer, const void *right_pointer)
{
    const struct symd_module *left = *(const struct symd_module *const *)left_pointer;
    const struct symd_module *right = *(const struct symd_module *const *)right_pointer;
    return COMPARE(right->weight, left->weight) ?: COMPARE(left, right);
}

// It sorts pointers, so that equals keep the order of a manifest.
void wants_sort(struct wants *wants)
{
    AUTO_FREE struct symd_module *unsorted = wants->modules.items;
    AUTO_VECTOR VECTOR(const struct symd_module *) order = {0};
    VECTOR_FOR (module, &wants->modules)
        VECTOR_PUSH(&order, module);
    VECTOR_SORT(&order, heavier_first);
    wants->modules = (__typeof__(wants->modules)){0};
    VECTOR_FOR (module, &order)
        VECTOR_PUSH(&wants->modules, **module);
}
