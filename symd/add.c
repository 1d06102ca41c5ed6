#include "symd/add.h"

#include "base/text.h"
#include "symd/verify.h"

static struct bytes take_last_part(struct bytes *path)
{
    struct bytes part = text_base_name(*path);
    path->size -= MIN(path->size, part.size + 1);
    return part;
}

static bool is_id(struct bytes text, const struct debug_id *id)
{
    struct debug_id parsed;
    return (id->kind == DEBUG_ID_IMAGE ? code_id_parse : debug_id_parse)(text, &parsed) &&
           debug_id_equal(&parsed, id);
}

static bool set_name(struct module_key *module, struct bytes stem, const char *suffix)
{
    AUTO_FREE char *name = memory_printf("%.*s%s", (int)stem.size, (char *)stem.data, suffix);
    return module_key_set_name(module, name);
}

static struct bytes stem_of(struct bytes name)
{
    const uint8_t *dot = memrchr(name.data, '.', name.size);
    return (struct bytes){name.data, dot ? (size_t)(dot - name.data) : name.size};
}

// NAME/ID/FILE, or NAME/ID/msfz0/FILE. A folder such as builds/ID is no store.
static bool name_from_store(struct bytes path, struct module_key *module)
{
    struct bytes file = stem_of(take_last_part(&path)), id = take_last_part(&path);
    if (text_equal_any_case(id, "msfz0"))
        id = take_last_part(&path);
    struct bytes name = take_last_part(&path);
    bool is_alike =
        name.size >= file.size && strncasecmp((char *)name.data, (char *)file.data, file.size) == 0;
    return is_id(id, &module->id) && (is_alike || text_ends_with_any_case(name, ".pdb")) &&
           set_name(module, name, "");
}

static bool choose_name(const struct add_item *item, const char *own_name,
                        struct module_key *module)
{
    struct bytes listed = bytes_of(item->listed_as ?: "");
    if (is_id(take_last_part(&listed), &module->id) && set_name(module, listed, ""))
        return true;
    struct bytes path = bytes_of(*item->member ? item->member : item->path);
    struct bytes file = text_base_name(path);
    if (name_from_store(path, module))
        return true;
    if (text_ends_with_any_case(file, ".pd_"))
        return set_name(module, stem_of(file), ".pdb");
    if (module_key_set_name(module, own_name))
        return true;
    return text_ends_with_any_case(file, ".sym") ? set_name(module, stem_of(file), ".pdb")
                                                 : set_name(module, file, "");
}

static enum add_state add(struct add_item *item, struct cache *cache, struct workers *workers,
                          struct error *err)
{
    SCOPED(tempfile_discard) struct tempfile index = TEMPFILE_NONE, copy = TEMPFILE_NONE;
    if (tempfile_open(cache->scratch, err, &index) != STATUS_OK ||
        tempfile_open(cache->scratch, err, &copy) != STATUS_OK)
        return ADD_FAILED;
    struct worker_identity identity;
    struct worker_input input = {item->path, item->member, &(struct debug_id){0}, item->size, 0};
    enum symbol_status status =
        workers_take_in(workers, &input, index.fd, copy.path, err, &identity);
    if (status == SYMBOLS_UNSUPPORTED)
        return ADD_SKIPPED;
    if (status != SYMBOLS_FOUND)
        return status == SYMBOLS_UNREACHABLE ? ADD_FAILED : ADD_BAD;
    item->module.id = identity.id;
    if (!choose_name(item, identity.name, &item->module))
        return FAIL(err, ADD_BAD, "its name cannot be a module's");
    item->quality = indexes_peek_quality(index.fd, false);
    // A kept file of unknown quality would turn away all but the best.
    if (!cache_knows_quality(cache, &item->module))
        verify_file(cache, workers, &item->module, false, err);

    AUTO_FREE char *origin =
        memory_printf("%s%s%s", item->member, *item->member ? " in " : "", item->path);
    struct cache_offer offer = {&item->module, &index, &copy, origin, HOLD_ADDED, &item->effect};
    SCOPED(cached_index_release) struct cached_index *taken = NULL;
    if (cache_accept(cache, &offer, err, &taken) != STATUS_OK)
        return ADD_FAILED;
    catalogue_forget(cache->catalogue, &item->module);
    return ADD_DONE;
}

void add_item_run(struct add_item *item, struct cache *cache, struct workers *workers)
{
    struct error err;
    if (item->state != ADD_WAITING)
        return;
    item->state = add(item, cache, workers, &err);
    if (item->state != ADD_DONE)
        item->reason = memory_copy_text(err.message);
}
