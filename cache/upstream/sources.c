#include "cache/upstream/sources.h"

static void add_folder(struct sources *sources, enum source_kind kind, const char *text,
                       size_t fill_end)
{
    const char *place = environment_path(&sources->environment, &sources->path.arena, text);
    VECTOR_PUSH(
        &sources->list,
        (struct source){.kind = kind, .place = place, .shown = place, .fill_end = fill_end});
}

static void add_location(struct sources *sources, const struct element *element, size_t nth)
{
    const struct location *location = &sources->path.locations.items[element->first + nth];
    bool is_cache = element->kind == ELEMENT_CACHE || nth + 1 < element->count;
    size_t fill_end = element->kind == ELEMENT_CACHE ? SIZE_MAX : 0;
    if (location->type == LOCATION_URL) {
        VECTOR_PUSH(&sources->list, (struct source){.kind = SOURCE_SERVER,
                                                    .place = location->text,
                                                    .shown = location->shown});
    } else if (location->type == LOCATION_FOLDER) {
        add_folder(sources, element->kind == ELEMENT_FOLDER ? SOURCE_FOLDER : SOURCE_STORE,
                   location->text, fill_end);
    } else if (location->type == LOCATION_DEFAULT ||
               (location->type == LOCATION_DRIVE && is_cache)) {
        VECTOR_PUSH(
            &sources->list,
            (struct source){.kind = SOURCE_CACHE, .place = "", .shown = "", .fill_end = fill_end});
    } else {
        symbol_path_warn(&sources->path,
                         "skipped %s in the symbol path: it is a Windows path; give the folder "
                         "where it is mounted here",
                         location->shown);
    }
}

static void add_element(struct sources *sources, const struct element *element)
{
    if (element->kind == ELEMENT_DEBUGINFOD) {
        symbol_path_warn(&sources->path, "skipped the debuginfod* part of the symbol path: such "
                                         "servers hold no PDB files");
        return;
    }
    size_t first = sources->list.count;
    for (size_t i = 0; i < element->count; i++)
        add_location(sources, element, i);
    for (size_t i = first; element->kind == ELEMENT_CHAIN && i < sources->list.count; i++) {
        if (sources->list.items[i].kind != SOURCE_SERVER)
            sources->list.items[i].fill_end = sources->list.count;
    }
}

struct sources *sources_create(const struct environment *environment,
                               const struct source_settings *settings)
{
    struct sources *sources = NEW(struct sources);
    sources->references = 1;
    sources->settings = *settings;
    for (size_t i = 0; i < ENVIRONMENT_ITEM_COUNT; i++) {
        const char *item = environment->items[i];
        sources->environment.items[i] = arena_text(&sources->path.arena, bytes_of(item));
        cache_key_add_text(&sources->key, item);
    }
    symbol_path_parse(&sources->path, environment->items[ENVIRONMENT_ALT_SYMBOL_PATH]);
    symbol_path_parse(&sources->path, environment->items[ENVIRONMENT_SYMBOL_PATH]);
    VECTOR_FOR (element, &sources->path.elements)
        add_element(sources, element);
    return sources;
}

struct sources *sources_retain(struct sources *sources)
{
    sources->references++;
    return sources;
}

void sources_release(struct sources **sources)
{
    if (*sources && --(*sources)->references == 0) {
        symbol_path_deinit(&(*sources)->path);
        VECTOR_FREE(&(*sources)->list);
        free(*sources);
    }
    *sources = NULL;
}

bool sources_keep_private(const struct sources *sources, const char *name)
{
    (void)sources, (void)name;
    return false;
}

enum status sources_read_pointer(const struct sources *sources, struct bytes pointer,
                                 struct error *err, char **path)
{
    (void)sources, (void)pointer;
    *path = NULL;
    return FAIL(err, STATUS_USAGE, "its file.ptr leads outside the configured roots");
}
