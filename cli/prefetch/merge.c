#include "cli/prefetch/merge.h"

#include <strings.h>

static bool is_bare_symbol_file(const struct fetched_module *module)
{
    return module->name == module->debug_file;
}

// As game.dll is named after game.pdb, and after game.dll.pdb.
static bool is_named_after(const char *image, const char *pdb)
{
    const char *dot = strrchr(pdb, '.');
    size_t stem = dot ? (size_t)(dot - pdb) : 0;
    return dot && strncasecmp(image, pdb, stem) == 0 && (image[stem] == '.' || !image[stem]);
}

// Many stores hold no images, and one is only listed in case its PDB is missing.
static bool is_missing_spare(const struct fetched_module *image, const struct fetched_module *pdb)
{
    return image->state == FETCH_MISSING && !*image->debug_id && is_bare_symbol_file(pdb) &&
           (image->status == SYMD_NOT_FOUND || image->status == pdb->status) &&
           is_named_after(image->name, pdb->name);
}

static void list_files(struct fetched *fetched)
{
    SCOPED(pool_deinit) struct pool keys = {0};
    VECTOR_FOR (module, &fetched->modules) {
        for (size_t i = 0; i < module->file_count; i++) {
            const struct pinned_file *file = &module->files[i];
            if (wants_intern_key(&keys, file->key.name, file->key.id.text) > fetched->files.count)
                VECTOR_PUSH(&fetched->files, file);
        }
    }
}

// Returns whether `other` says all that there is to say about the bare symbol file.
static bool absorb(struct fetched_module *other, const struct fetched_module *bare)
{
    if (!other || other->state == FETCH_LOCAL ||
        (other->status == SYMD_FOUND) != (bare->status == SYMD_FOUND))
        return false;
    if (bare->state == FETCH_FETCHED) {
        other->state = FETCH_FETCHED;
        other->source = bare->source;
    }
    return true;
}

void merge_fetched(struct fetched *fetched)
{
    list_files(fetched);
    size_t count = fetched->modules.count;
    struct fetched_module *modules = fetched->modules.items;
    SCOPED(pool_deinit) struct pool keys = {0};
    AUTO_FREE struct fetched_module **with_key = NEW_ARRAY(struct fetched_module *, count + 1);
    VECTOR_FOR (module, &fetched->modules) {
        if (!is_bare_symbol_file(module))
            with_key[wants_intern_key(&keys, module->debug_file, module->debug_id)] = module;
    }
    AUTO_FREE bool *is_merged = NEW_ARRAY(bool, count);
    for (size_t i = 0; i < count; i++) {
        const struct fetched_module *module = &modules[i];
        if (is_bare_symbol_file(module))
            is_merged[i] = absorb(
                with_key[wants_intern_key(&keys, module->debug_file, module->debug_id)], module);
        else
            is_merged[i] = i > 0 && is_missing_spare(module, &modules[i - 1]);
    }
    fetched->modules.count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!is_merged[i])
            modules[fetched->modules.count++] = modules[i];
    }
}
