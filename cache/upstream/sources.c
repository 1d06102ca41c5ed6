#include "cache/upstream/sources.h"

#include "base/deadline.h"
#include "base/text.h"
#include "cache/upstream/known_servers.h"
#include "cache/upstream/logins.h"

// Returns whether the place is on this machine.
static bool place_folder(struct sources *sources, const struct location *location,
                         struct source *source)
{
    struct arena *arena = &sources->path.arena;
    struct rooted_path here = {0};
    if (rules_map(sources->settings.rules, arena, location->text, &here))
        source->written = location->text;
    else if (location->type == LOCATION_FOLDER)
        here.path = environment_path(&sources->environment, arena, location->text);
    source->place = source->shown = here.path;
    source->root_length = here.root_length;
    return here.path != NULL;
}

// Returns whether the location can be used.
static bool place(struct sources *sources, const struct element *element, size_t nth,
                  struct source *source)
{
    const struct location *location = &sources->path.locations.items[element->first + nth];
    bool is_cache = element->kind == ELEMENT_CACHE || nth + 1 < element->count;
    if (location->type == LOCATION_URL) {
        source->kind = element->kind == ELEMENT_DEBUGINFOD ? SOURCE_DEBUGINFOD : SOURCE_SERVER;
        source->place = location->text;
        source->shown = location->shown;
        login_apply(sources, source);
        return true;
    }
    if (element->kind == ELEMENT_DEBUGINFOD) {
        // Before the URLs, WinDbg takes a folder for its own cache.
        if (!is_cache && location->type != LOCATION_DEFAULT)
            symbol_path_warn(&sources->path, "skipped a debuginfod server that does not start with "
                                             "http:// or https://");
        return false;
    }
    source->fill_end = element->kind == ELEMENT_CACHE ? SIZE_MAX : 0;
    source->kind = element->kind == ELEMENT_FOLDER ? SOURCE_FOLDER : SOURCE_STORE;
    if (place_folder(sources, location, source))
        return true;
    if (location->type == LOCATION_DEFAULT || (location->type == LOCATION_DRIVE && is_cache)) {
        source->kind = SOURCE_CACHE;
        source->place = source->shown = "";
        source->written = location->type == LOCATION_DRIVE ? location->text : NULL;
        return true;
    }
    symbol_path_warn(
        &sources->path,
        "skipped %s in the symbol path: it is a Windows path; give the folder where it "
        "is mounted here, or add that to [mounts] in symd.conf",
        location->shown);
    return false;
}

static void add_element(struct sources *sources, const struct element *element,
                        enum environment_item origin)
{
    size_t first = sources->list.count;
    for (size_t i = 0; i < element->count; i++) {
        struct source source = {.origin = origin};
        if (place(sources, element, i, &source))
            VECTOR_PUSH(&sources->list, source);
    }
    for (size_t i = first; element->kind == ELEMENT_CHAIN && i < sources->list.count; i++) {
        if (!source_is_remote(&sources->list.items[i]))
            sources->list.items[i].fill_end = sources->list.count;
    }
}

static void add_item(struct sources *sources, enum environment_item item,
                     void (*parse)(struct symbol_path *path, const char *text))
{
    size_t first = sources->path.elements.count;
    known_servers_check(&sources->path, sources->environment.items[item]);
    parse(&sources->path, sources->environment.items[item]);
    for (size_t i = first; i < sources->path.elements.count; i++)
        add_element(sources, &sources->path.elements.items[i], item);
}

static struct cache_key key_of(const struct sources *sources)
{
    struct cache_key key = {0};
    for (size_t i = 0; i < ENVIRONMENT_ITEM_COUNT; i++)
        cache_key_add_text(&key, sources->environment.items[i]);
    cache_key_add(&key, &sources->settings, offsetof(struct source_settings, rules));
    for (const struct rule *rule = sources->settings.rules; rule; rule = rule->next) {
        cache_key_add_number(&key, (uint64_t)rule->kind << 1 | rule->is_trusted);
        cache_key_add_text(&key, rule->subject);
        cache_key_add_text(&key, rule->path);
        cache_key_add_text(&key, rule->user);
    }
    VECTOR_FOR (source, &sources->list)
        cache_key_add_text(&key, source->token ?: "");
    return key;
}

struct sources *sources_create(const struct environment *environment,
                               const struct source_settings *settings)
{
    struct sources *sources = NEW(struct sources);
    struct arena *arena = &sources->path.arena;
    sources->references = 1;
    sources->created_at = monotonic_now();
    sources->settings = *settings;
    sources->settings.rules = rules_copy(settings->rules, arena);
    for (size_t i = 0; i < ENVIRONMENT_ITEM_COUNT; i++)
        sources->environment.items[i] = arena_text(arena, bytes_of(environment->items[i]));
    add_item(sources, ENVIRONMENT_ALT_SYMBOL_PATH, symbol_path_parse);
    add_item(sources, ENVIRONMENT_SYMBOL_PATH, symbol_path_parse);
    add_item(sources, ENVIRONMENT_DEBUGINFOD_URLS, symbol_path_parse_debuginfod);
    sources->key = key_of(sources);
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
    return rules_keep_private(sources->settings.rules, name);
}

static bool skip_keyword(struct bytes *text, const char *keyword)
{
    size_t length = strlen(keyword);
    if (text->size < length || !text_equal_any_case((struct bytes){text->data, length}, keyword))
        return false;
    *text = text_trim((struct bytes){text->data + length, text->size - length});
    return true;
}

enum status sources_read_pointer(const struct sources *sources, struct bytes pointer,
                                 struct error *err, char **path)
{
    *path = NULL;
    if (text_skip_byte_order_mark(&pointer, err) != STATUS_OK)
        return FAIL(err, STATUS_MALFORMED, "its file.ptr is UTF-16; save it as UTF-8");
    pointer = text_trim(pointer);
    SCOPED(buffer_deinit) struct buffer line = {0};
    bool is_message = skip_keyword(&pointer, "MSG:");
    skip_keyword(&pointer, "PATH:");
    if (pointer.size > 2 && pointer.data[0] == '"' && pointer.data[pointer.size - 1] == '"')
        pointer = (struct bytes){pointer.data + 1, pointer.size - 2};
    text_add_clean(&line, (struct bytes){pointer.data, MIN(pointer.size, PATH_MAX)});
    const char *text = buffer_text(&line);
    if (is_message)
        return FAIL(err, STATUS_NOT_FOUND, "its file.ptr says: %.200s", text);

    SCOPED(arena_deinit) struct arena arena = {0};
    bool is_windows_path = rules_windows_path(&arena, text) != NULL;
    if (line.size != pointer.size || (!is_windows_path && text[0] != '/'))
        return FAIL(err, STATUS_MALFORMED, "its file.ptr does not hold one absolute path");
    struct rooted_path here;
    if (!rules_map(sources->settings.rules, &arena, text, &here))
        here.path = text[0] == '/' ? rules_tidy_path(arena_text(&arena, bytes_of(text))) : "";
    if (rules_root_length(sources->settings.rules, here.path) == 0)
        return FAIL(
            err, STATUS_USAGE,
            "its file.ptr leads to %.300s, outside the configured roots; add %s in symd.conf", text,
            is_windows_path ? "it to [mounts]" : "a pointer_root");
    *path = memory_copy_text(here.path);
    return STATUS_OK;
}
