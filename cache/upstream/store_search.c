#include "cache/upstream/store.h"

#include "base/text.h"
#include "cache/upstream/spellings.h"

#include <curl/curl.h>

struct search {
    const struct store_visit *visit;
    const struct listing *top;
    struct error *err;
};

void found_files_clear(found_files *files)
{
    VECTOR_FOR (file, files)
        free(file->path);
    VECTOR_FREE(files);
}

enum status found_files_add(found_files *files, const char *path, struct error *err)
{
    struct found_file file;
    if (stat(path, &file.facts) != 0)
        return listing_failure(err);
    file.path = memory_copy_text(path);
    VECTOR_PUSH(files, file);
    return STATUS_OK;
}

char *store_path_decode(const char *spelling)
{
    char *decoded = curl_easy_unescape(NULL, spelling, 0, NULL);
    if (!decoded)
        memory_exhausted();
    char *copy = memory_copy_text(decoded);
    curl_free(decoded);
    return copy;
}

// Several layouts can come to the same name.
static enum status add_once(const char *path, struct error *err, found_files *files)
{
    VECTOR_FOR (file, files) {
        if (strcmp(file->path, path) == 0)
            return STATUS_OK;
    }
    TRY(found_files_add(files, path, err));
    if (S_ISDIR(files->items[files->count - 1].facts.st_mode))
        free(files->items[--files->count].path);
    return STATUS_OK;
}

// Follows a relative path through every spelling of each of its parts.
// NOLINTNEXTLINE(misc-no-recursion): as deep as there are parts.
static enum status descend(const struct search *search, const struct listing *listing,
                           const char *path, found_files *files)
{
    const struct store_visit *visit = search->visit;
    const char *rest = strchrnul(path, '/');
    AUTO_FREE char *part = memory_printf("%.*s", (int)(rest - path), path);
    // Where only an image's checksum is known, any of several folders may be its own.
    bool is_open = *rest && code_id_is_checksum(part) && strcmp(part, visit->module->id.text) == 0;
    struct name_run run =
        is_open ? (struct name_run){0, listing->names.count} : listing_find(listing, part);
    for (size_t at = run.first; at < run.end; at++) {
        const char *name = listing->names.items[at];
        if (is_open && !code_id_may_match(&visit->module->id, name))
            continue;
        if (!visit->trip)
            return STATUS_TIMED_OUT; // Only the disk can tell.
        AUTO_FREE char *child = memory_printf("%s/%s", listing->path, name);
        SCOPED(listing_release) struct listing *inner = NULL;
        enum status status =
            *rest ? listings_get(visit->listings, visit->trip, child, search->err, &inner)
                  : add_once(child, search->err, files);
        if (inner)
            status = descend(search, inner, rest + 1, files);
        if (status != STATUS_NOT_FOUND)
            TRY(status);
    }
    return STATUS_OK;
}

static enum status search_store(const struct search *search, bool two_tiers, found_files *files,
                                found_files *pointers)
{
    SCOPED(spellings_deinit)
    struct spellings spellings = spellings_of(search->visit->module, SOURCE_STORE, two_tiers);
    for (size_t layout = 0; layout < LAYOUT_COUNT; layout++) {
        if (!spellings.paths[layout])
            continue;
        AUTO_FREE char *path = store_path_decode(spellings.paths[layout]);
        TRY(descend(search, search->top, path, layout == LAYOUT_POINTER ? pointers : files));
    }
    return STATUS_OK;
}

static enum status search_build_ids(const struct search *search, found_files *files)
{
    const char *name = search->visit->module->name, *id = search->visit->module->id.text;
    AUTO_FREE char *debug_file = memory_printf(".build-id/%.2s/%s.debug", id, id + 2);
    AUTO_FREE char *keyed = memory_printf("%s/%s/%s", name, id, name);
    AUTO_FREE char *image = memory_printf(".build-id/%.2s/%s", id, id + 2);
    TRY(descend(search, search->top, debug_file, files));
    TRY(descend(search, search->top, keyed, files));
    return descend(search, search->top, image, files);
}

// The names that the module's file has in a store are those that it may have outside one.
static enum status search_loose(const struct search *search, const char *extension,
                                found_files *files)
{
    const struct module_key *module = search->visit->module;
    SCOPED(arena_deinit) struct arena arena = {0};
    SCOPED(spellings_deinit) struct spellings spellings = spellings_of(module, SOURCE_STORE, false);
    const char *folders[] = {"", arena_printf(&arena, "%s/", extension),
                             arena_printf(&arena, "symbols/%s/", extension)};
    const char *other_forms[] = {spellings.paths[LAYOUT_CABINET], spellings.paths[LAYOUT_BREAKPAD]};
    if (module->id.kind == DEBUG_ID_ELF)
        TRY(descend(search, search->top, arena_printf(&arena, "%s.debug", module->name), files));
    for (size_t i = 0; i < ARRAY_COUNT(folders); i++)
        TRY(descend(search, search->top, arena_printf(&arena, "%s%s", folders[i], module->name),
                    files));
    for (size_t i = 0; i < ARRAY_COUNT(other_forms); i++) {
        if (!other_forms[i])
            continue;
        AUTO_FREE char *name = store_path_decode(strrchr(other_forms[i], '/') + 1);
        TRY(descend(search, search->top, name, files));
    }
    return STATUS_OK;
}

// A plain folder may be a store too, whether or not a pingme.txt says so. A store that was given a
// second tier may still have files in the first.
static enum status search_layouts(const struct search *search, const char *extension,
                                  found_files *files, found_files *pointers)
{
    if (listing_has(search->top, TIER_MARKER))
        TRY(search_store(search, true, files, pointers));
    TRY(search_store(search, false, files, pointers));
    if (search->visit->module->id.kind == DEBUG_ID_ELF)
        TRY(search_build_ids(search, files));
    return extension ? search_loose(search, extension, files) : STATUS_OK;
}

bool store_rules_out(const struct listing *top, const struct module_key *module,
                     const char *extension)
{
    const struct store_visit without_trip = {.module = module};
    SCOPED(found_files_clear) found_files none = {0};
    return search_layouts(&(struct search){&without_trip, top, &(struct error){""}}, extension,
                          &none, &none) == STATUS_OK;
}

enum status store_search(const struct store_visit *visit, const char *extension, struct error *err,
                         found_files *files, char **pointer)
{
    SCOPED(listing_release) struct listing *top = NULL;
    TRY(listings_get(visit->listings, visit->trip, visit->place, err, &top));
    SCOPED(found_files_clear) found_files pointers = {0};
    TRY(search_layouts(&(struct search){visit, top, err}, extension, files, &pointers));
    if (files->count == 0 && pointers.count > 0)
        *pointer = memory_copy_text(pointers.items[0].path);
    return STATUS_OK;
}
