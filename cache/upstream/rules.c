#include "cache/upstream/rules.h"

#include "base/text.h"

#include <ctype.h>
#include <fnmatch.h>
#include <strings.h>

struct rule *rules_add(const struct rule **rules, struct arena *arena, enum rule_kind kind,
                       const char *subject, const char *path)
{
    struct rule *rule = ARENA_ARRAY(arena, struct rule, 1);
    *rule = (struct rule){.kind = kind,
                          .subject = arena_text(arena, bytes_of(subject)),
                          .path = arena_text(arena, bytes_of(path)),
                          .user = "",
                          .next = *rules};
    *rules = rule;
    return rule;
}

const struct rule *rules_copy(const struct rule *rules, struct arena *arena)
{
    const struct rule *first = NULL, **end = &first;
    for (const struct rule *rule = rules; rule; rule = rule->next) {
        struct rule *copy = rules_add(end, arena, rule->kind, rule->subject, rule->path);
        copy->user = arena_text(arena, bytes_of(rule->user));
        copy->is_trusted = rule->is_trusted;
        end = &copy->next;
    }
    return first;
}

char *rules_tidy_path(char *path)
{
    char *end = path;
    for (const char *part = path; *(part += strspn(part, "/"));) {
        size_t length = strcspn(part, "/");
        if (length == 2 && memcmp(part, "..", 2) == 0) {
            end = memrchr(path, '/', (size_t)(end - path)) ?: path;
        } else if (length != 1 || *part != '.') {
            *end++ = '/';
            end = (char *)memmove(end, part, length) + length;
        }
        part += length;
    }
    *end = '\0';
    return path;
}

char *rules_windows_path(struct arena *arena, const char *text)
{
    char *path = arena_text(arena, bytes_of(text));
    for (char *slash = path; (slash = strchr(slash, '\\'));)
        *slash = '/';
    // The spellings for long paths.
    if (strncasecmp(path, "//?/UNC/", 8) == 0)
        *(path += 6) = '/';
    else if (strncmp(path, "//?/", 4) == 0)
        path += 4;
    bool is_drive = isalpha((uint8_t)path[0]) && path[1] == ':' && strchr("/", path[2]);
    bool is_share = path[0] == '/' && path[1] == '/' && !strchr("/", path[2]);
    if (!is_drive && !is_share)
        return NULL;
    rules_tidy_path(path + 2 + strcspn(path + 2, "/"));
    return path;
}

static bool ends_part(const char *path, size_t length)
{
    return path[length] == '/' || path[length] == '\0';
}

bool rules_map(const struct rule *rules, struct arena *arena, const char *windows_path,
               struct rooted_path *mapped)
{
    const char *path = rules_windows_path(arena, windows_path);
    size_t longest = 0;
    for (const struct rule *rule = rules; path && rule; rule = rule->next) {
        size_t length = strlen(rule->subject);
        if (rule->kind != RULE_MOUNT || length <= longest ||
            strncasecmp(path, rule->subject, length) != 0 || !ends_part(path, length))
            continue;
        longest = length;
        *mapped = (struct rooted_path){arena_printf(arena, "%s%s", rule->path, path + length),
                                       strlen(rule->path)};
    }
    return longest > 0;
}

size_t rules_root_length(const struct rule *rules, const char *path)
{
    size_t longest = 0;
    for (const struct rule *rule = rules; rule; rule = rule->next) {
        size_t length = strlen(rule->path);
        if ((rule->kind == RULE_MOUNT || rule->kind == RULE_ROOT) &&
            strncmp(path, rule->path, length) == 0 && (length == 1 || ends_part(path, length)) &&
            length > longest)
            longest = length;
    }
    return longest;
}

static struct bytes without_extension(struct bytes name)
{
    const uint8_t *dot = memrchr(name.data, '.', name.size);
    return dot ? (struct bytes){name.data, (size_t)(dot - name.data)} : name;
}

static bool matches(struct bytes pattern, struct bytes name)
{
    AUTO_FREE char *pattern_text = memory_printf("%.*s", (int)pattern.size, pattern.data);
    AUTO_FREE char *name_text = memory_printf("%.*s", (int)name.size, name.data);
    return fnmatch(pattern_text, name_text, FNM_CASEFOLD) == 0;
}

// game.exe goes with game.pdb and with game.exe.pdb, and either name gives the other away.
static bool covers(struct bytes pattern, struct bytes name)
{
    struct bytes pattern_stem = without_extension(pattern), stem = without_extension(name);
    bool is_pdb = text_ends_with_any_case(name, ".pdb");
    struct bytes bare = is_pdb ? without_extension(stem) : stem;
    if (matches(pattern, name) || matches(pattern, stem) || matches(pattern, bare))
        return true;
    if (!is_pdb && !text_ends_with_any_case(pattern, ".pdb"))
        return false;
    return matches(pattern_stem, name) || matches(pattern_stem, stem) ||
           matches(pattern_stem, bare);
}

bool rules_keep_private(const struct rule *rules, const char *name)
{
    for (const struct rule *rule = rules; rule && *name; rule = rule->next) {
        if (rule->kind == RULE_PRIVATE && covers(bytes_of(rule->subject), bytes_of(name)))
            return true;
    }
    return false;
}
