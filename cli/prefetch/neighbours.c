#include "cli/prefetch/neighbours.h"

#include "base/file.h"
#include "objfile/breakpad.h"
#include "objfile/pe.h"
#include "pdb/pdb.h"

#include <strings.h>

static bool has_id(struct bytes file, const struct debug_id *wanted)
{
    struct error ignored;
    struct code_id code;
    struct debug_id id;
    if (wanted->kind == DEBUG_ID_IMAGE)
        return (code_id_is_checksum(wanted->text) ? pe_checksum_id : pe_code_id)(
                   file, &ignored, &code) == STATUS_OK &&
               strcasecmp(code.text, wanted->text) == 0;
    return (breakpad_recognise(file) ? breakpad_identify : pdb_identify)(file, &ignored, &id) ==
               STATUS_OK &&
           debug_id_equal(&id, wanted);
}

// Returns 0 for a file with another id.
static uint64_t size_if_it_has_id(const char *path, const struct debug_id *id)
{
    struct error ignored;
    AUTO_CLOSE int fd = -1;
    uint64_t size;
    SCOPED(file_unmap) struct bytes contents = {0};
    bool is_read = file_open_regular(path, &ignored, &fd, &size) == STATUS_OK &&
                   file_map(fd, &ignored, &contents) == STATUS_OK;
    return is_read && has_id(contents, id) ? size : 0;
}

static void list_with_key(struct fetched *fetched, const struct fetched_module *module,
                          const struct module_key *key)
{
    for (size_t i = 0; i < module->file_count; i++) {
        if (debug_id_equal(&module->files[i].key.id, &key->id))
            return;
    }
    // Of two with one id, the smaller is the stripped one.
    struct pinned_file best = {.key = *key};
    for (size_t i = 0; i < module->brought_count; i++) {
        const struct symd_file *file = &module->brought[i];
        uint64_t size = file->member ? 0 : size_if_it_has_id(file->path, &key->id);
        if (size > best.size)
            best = (struct pinned_file){*key, file->path, size};
    }
    if (best.path)
        VECTOR_PUSH(&fetched->neighbours, best);
}

void neighbours_list(struct fetched *fetched)
{
    VECTOR_FOR (module, &fetched->modules) {
        struct module_key key;
        if (module->state == FETCH_MISSING)
            continue;
        if (!module->is_image_only && module_key_set_name(&key, module->debug_file) &&
            debug_id_parse(bytes_of(module->debug_id), &key.id))
            list_with_key(fetched, module, &key);
        if ((module->is_image_only || module->is_inferred) &&
            module_key_set_name(&key, module->name) &&
            code_id_parse(bytes_of(module->code_id), &key.id))
            list_with_key(fetched, module, &key);
    }
}
