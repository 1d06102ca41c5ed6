#include "cache/upstream/spellings.h"

#include "base/text.h"

#include <ctype.h>
#include <curl/curl.h>

#define STORE_BUILD_ID_DIGITS 40
#define ZEROS "0000000000000000000000000000000000000000"

static bool continues_character(char byte)
{
    return ((uint8_t)byte & 0xc0) == 0x80;
}

static const char *lower_case(struct arena *arena, const char *text)
{
    SCOPED(buffer_deinit) struct buffer lower = {0};
    text_add_lower(&lower, bytes_of(text));
    return arena_text(arena, buffer_bytes(&lower));
}

static const char *escaped(struct arena *arena, const char *text, size_t size)
{
    char *made = curl_easy_escape(NULL, text, (int)size);
    if (!made)
        memory_exhausted();
    const char *copy = arena_text(arena, bytes_of(made));
    curl_free(made);
    return copy;
}

// The first two characters. Windows drops a dot from the end of a folder's name.
static size_t tier_size(const char *name)
{
    size_t size = 0;
    for (int characters = 0; characters < 2 && name[size] && (size == 0 || name[size] != '.');
         characters++) {
        for (size++; continues_character(name[size]);)
            size++;
    }
    return size;
}

static const char *cabinet_name(struct arena *arena, const char *name)
{
    size_t kept = strlen(name) - 1;
    while (kept > 0 && continues_character(name[kept]))
        kept--;
    return arena_printf(arena, "%.*s_", (int)kept, name);
}

static char *store_path(struct arena *arena, bool two_tiers, const char *name, const char *id,
                        const char *file)
{
    return memory_printf("%s%s%s/%s/%s", two_tiers ? escaped(arena, name, tier_size(name)) : "",
                         two_tiers ? "/" : "", escaped(arena, name, strlen(name)), id,
                         escaped(arena, file, strlen(file)));
}

static char *breakpad_path(struct arena *arena, const char *name, struct debug_id id)
{
    for (char *digit = id.text; *digit; digit++)
        *digit = (char)toupper(*digit);
    size_t stem = strlen(name) - (text_ends_with_any_case(bytes_of(name), ".pdb") ? 4 : 0);
    return store_path(arena, false, name, id.text,
                      arena_printf(arena, "%.*s.sym", (int)stem, name));
}

static void add_windows_paths(struct arena *arena, const struct module_key *module, bool two_tiers,
                              char **paths)
{
    const char *name = module->name, *id = module->id.text;
    const char *lower_name = lower_case(arena, name), *lower_id = lower_case(arena, id);
    paths[LAYOUT_PLAIN] = store_path(arena, two_tiers, name, id, name);
    paths[LAYOUT_CABINET] = store_path(arena, two_tiers, name, id, cabinet_name(arena, name));
    if (strcmp(name, lower_name) != 0 || strcmp(id, lower_id) != 0) {
        paths[LAYOUT_LOWER_CASE] = store_path(arena, two_tiers, lower_name, lower_id, lower_name);
        paths[LAYOUT_LOWER_CASE_CABINET] =
            store_path(arena, two_tiers, lower_name, lower_id, cabinet_name(arena, lower_name));
    }
    paths[LAYOUT_POINTER] = store_path(arena, two_tiers, name, id, "file.ptr");
    if (module->id.kind == DEBUG_ID_PDB) {
        paths[LAYOUT_MSFZ] =
            store_path(arena, two_tiers, name, arena_printf(arena, "%s/msfz0", id), name);
        paths[LAYOUT_BREAKPAD] = breakpad_path(arena, name, module->id);
    }
}

static void add_elf_paths(struct arena *arena, const struct module_key *module, char **paths)
{
    int padding = STORE_BUILD_ID_DIGITS - (int)strlen(module->id.text);
    const char *id = arena_printf(arena, "%s%.*s", module->id.text, MAX(padding, 0), ZEROS);
    const char *name = lower_case(arena, module->name);
    paths[LAYOUT_PLAIN] = memory_printf("_.debug/elf-buildid-sym-%s/_.debug", id);
    paths[LAYOUT_BREAKPAD] = breakpad_path(arena, module->name, debug_id_for_breakpad(&module->id));
    paths[LAYOUT_EXECUTABLE] =
        store_path(arena, false, name, arena_printf(arena, "elf-buildid-%s", id), name);
}

struct spellings spellings_of(const struct module_key *module, enum source_kind kind,
                              bool two_tiers)
{
    SCOPED(arena_deinit) struct arena arena = {0};
    struct spellings spellings = {0};
    if (kind == SOURCE_DEBUGINFOD) {
        spellings.paths[LAYOUT_PLAIN] = memory_printf("buildid/%s/debuginfo", module->id.text);
        spellings.paths[LAYOUT_EXECUTABLE] =
            memory_printf("buildid/%s/executable", module->id.text);
    } else if (module->id.kind == DEBUG_ID_ELF) {
        add_elf_paths(&arena, module, spellings.paths);
    } else {
        add_windows_paths(&arena, module, two_tiers, spellings.paths);
    }
    return spellings;
}

void spellings_deinit(struct spellings *spellings)
{
    for (size_t i = 0; i < LAYOUT_COUNT; i++)
        free(spellings->paths[i]);
}

bool spellings_have_tiers(const struct module_key *module, enum source_kind kind)
{
    return kind == SOURCE_SERVER && module->id.kind != DEBUG_ID_ELF;
}
