#include "cli/cache_names.h"

#include "base/text.h"
#include "cache/key.h"

#include <fnmatch.h>

void cache_patterns_add(struct cache_patterns *patterns, const char *typed)
{
    // A store's NAME/ID/FILE may be pasted too, from Windows or not.
    char *rest = arena_text(&patterns->arena, text_trim(bytes_of(typed)));
    const char *name = strsep(&rest, "/\\"), *id = strsep(&rest, "/\\");
    VECTOR_PUSH(&patterns->all, (struct cache_pattern){typed, name, id && *id ? id : NULL, false});
}

void cache_patterns_deinit(struct cache_patterns *patterns)
{
    arena_deinit(&patterns->arena);
    VECTOR_FREE(&patterns->all);
}

static bool fits(const char *pattern, const char *text)
{
    return strcasecmp(pattern, text) == 0 || fnmatch(pattern, text, FNM_CASEFOLD) == 0;
}

static bool matches(const struct cache_pattern *pattern, const char *name, const char *id)
{
    struct module_key typed = {0};
    bool is_same_id = debug_id_parse(bytes_of(pattern->id ?: pattern->name), &typed.id) &&
                      strcasecmp(typed.id.text, id) == 0;
    if (!pattern->id)
        return fits(pattern->name, name) || is_same_id || strcasecmp(pattern->name, id) == 0;
    // An ELF file may have come into the cache under another name.
    if (is_same_id &&
        bytes_start_with(bytes_of(cache_name_of(&typed).text), bytes_of(CACHE_ELF_NAME)))
        return true;
    return fits(pattern->name, name) && (is_same_id || fits(pattern->id, id));
}

bool cache_patterns_match(void *context, const char *name, const char *id)
{
    struct cache_patterns *patterns = context;
    bool any = patterns->all.count == 0;
    VECTOR_FOR (pattern, &patterns->all) {
        if (matches(pattern, name, id))
            any = pattern->has_matched = true;
    }
    return any;
}
