#include "cache/survey.h"

#include "base/text.h"
#include "cache/entry.h"
#include "cache/lock.h"

#include <fts.h>
#include <stdio.h>
#include <unistd.h>

#define DIGEST_DIGITS 32

struct walk {
    struct cache *cache;
    struct survey *survey;
    catalogue_names empty_folders;
    bool has_moved;
};

static bool is_named(const struct module_key *module, const char *name)
{
    return strcmp(cache_name_of(module).text, name) == 0;
}

static bool parse_module(const char *folder, struct bytes id, const char *name,
                         struct module_key *module)
{
    return module_key_set_name(module, folder) &&
           ((debug_id_parse(id, &module->id) && is_named(module, name)) ||
            (code_id_parse(id, &module->id) && is_named(module, name)));
}

static void add_item(struct walk *walk, enum item_kind kind, const char *name,
                     const struct module_key *module, const FTSENT *node, bool is_file)
{
    uint64_t size = (uint64_t)node->fts_statp->st_size;
    struct timespec written = node->fts_statp->st_mtim;
    VECTOR_PUSH(&walk->survey->items,
                (struct survey_item){kind, memory_copy_text(name), *module, is_file, !is_file,
                                     is_file ? size : 0, is_file ? 0 : size,
                                     .last_use = written.tv_sec * SECOND + written.tv_nsec});
}

static bool is_elf_file(const char *path)
{
    struct error ignored;
    AUTO_CLOSE int fd = -1;
    uint64_t size;
    char magic[4];
    return file_open_regular(path, &ignored, &fd, &size) == STATUS_OK &&
           file_read_at(fd, magic, sizeof(magic), 0, &ignored) == STATUS_OK &&
           memcmp(magic, "\177ELF", sizeof(magic)) == 0;
}

// The first caches kept an ELF file under the name by which it was asked for.
static bool adopt_elf_file(struct walk *walk, const FTSENT *node, const char *name)
{
    struct module_key module;
    if (!module_key_set_name(&module, node->fts_name) ||
        !debug_id_parse(text_base_name(bytes_of(name)), &module.id) ||
        module.id.kind != DEBUG_ID_ELF || is_named(&module, name) || !is_elf_file(node->fts_path))
        return false;
    struct error ignored;
    SCOPED(entry_deinit) struct entry entry = entry_of(walk->cache->root, &module);
    AUTO_FREE char *folder =
        memory_printf("%.*s", (int)(strrchr(entry.file, '/') - entry.file), entry.file);
    AUTO_UNLOCK int lock = -1;
    if (lock_take(walk->cache->root, deadline_in(LOCK_TIME), &ignored, &lock) == STATUS_OK &&
        file_make_folders(folder, 0777, &ignored) == STATUS_OK)
        walk->has_moved |=
            (access(entry.file, F_OK) == 0 ? unlink(node->fts_path)
                                           : rename(node->fts_path, entry.file)) == 0;
    return true;
}

static void see_file(struct walk *walk, const FTSENT *node)
{
    const FTSENT *id = node->fts_parent, *folder = id->fts_parent;
    AUTO_FREE char *name = memory_printf("%s/%s", folder->fts_name, id->fts_name);
    struct module_key module;
    if (strcmp(node->fts_name, folder->fts_name) == 0 && !adopt_elf_file(walk, node, name) &&
        parse_module(folder->fts_name, bytes_of(id->fts_name), name, &module))
        add_item(walk, ITEM_MODULE, name, &module, node, true);
}

// A note or a mark may have outlived its file. An item with neither file nor index is tidied away.
static void see_note(struct walk *walk, const FTSENT *node)
{
    struct bytes id = {(const uint8_t *)node->fts_name, strcspn(node->fts_name, ".")};
    const char *folder = node->fts_parent->fts_name;
    AUTO_FREE char *name = memory_printf("%s/%.*s", folder, (int)id.size, node->fts_name);
    struct survey_item item = {.kind = ITEM_MODULE};
    if (!parse_module(folder, id, name, &item.module))
        return;
    item.name = memory_copy_text(name);
    VECTOR_PUSH(&walk->survey->items, item);
}

static void see_index(struct walk *walk, const FTSENT *node, bool is_private)
{
    const char *suffix = strstr(node->fts_name, ".v"), *folder = node->fts_parent->fts_name;
    uint64_t version;
    if (!suffix || !text_parse_decimal(bytes_of(suffix + 2), &version))
        return;
    struct bytes id = {(const uint8_t *)node->fts_name, (size_t)(suffix - node->fts_name)};
    AUTO_FREE char *name = memory_printf("%s%s%.*s", is_private ? "" : folder,
                                         is_private ? "" : "/", (int)id.size, node->fts_name);
    struct module_key module = {0};
    bool is_ours = is_private ? strspn(name, "0123456789abcdef") == DIGEST_DIGITS
                              : parse_module(folder, id, name, &module);
    if (is_ours && version == INDEX_VERSION)
        add_item(walk, is_private ? ITEM_PRIVATE : ITEM_MODULE, name, &module, node, false);
    else if (is_ours || debug_id_parse(id, &module.id))
        add_item(walk, ITEM_STALE, node->fts_path, &module, node, false);
}

static void walk_folder(struct walk *walk, const char *folder, int depth)
{
    AUTO_FREE char *path = memory_printf("%s/%s", walk->cache->root, folder);
    FTS *tree = fts_open((char *[]){path, NULL}, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    bool holds_files = strcmp(folder, "files") == 0;
    for (FTSENT *node; tree && (node = fts_read(tree));) {
        if (node->fts_info == FTS_D && node->fts_level >= depth)
            fts_set(tree, node, FTS_SKIP);
        else if (node->fts_info == FTS_DP && node->fts_level > 0 && node->fts_number == 0)
            VECTOR_PUSH(&walk->empty_folders, memory_copy_text(node->fts_path));
        else if (node->fts_info != FTS_D)
            node->fts_parent->fts_number++;
        if (node->fts_info != FTS_F)
            continue;
        if (node->fts_level == depth && holds_files)
            see_file(walk, node);
        else if (node->fts_level == depth)
            see_index(walk, node, depth == 1);
        else if (node->fts_level == depth - 1 && holds_files)
            see_note(walk, node);
    }
    if (tree)
        fts_close(tree);
}

static void remove_empty_folders(struct walk *walk)
{
    struct error ignored;
    AUTO_UNLOCK int lock = -1;
    bool may_remove =
        walk->empty_folders.count > 0 &&
        lock_take(walk->cache->root, deadline_in(LOCK_TIME), &ignored, &lock) == STATUS_OK;
    VECTOR_FOR (folder, &walk->empty_folders) {
        if (may_remove)
            rmdir(*folder);
        free(*folder);
    }
    VECTOR_FREE(&walk->empty_folders);
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const struct survey_item *)left)->name,
                  ((const struct survey_item *)right)->name);
}

static void merge_parts(struct survey *survey)
{
    VECTOR_SORT(&survey->items, compare_names);
    size_t count = 0;
    VECTOR_FOR (part, &survey->items) {
        struct survey_item *whole = &survey->items.items[count - (count > 0)];
        if (count == 0 || compare_names(whole, part) != 0) {
            survey->items.items[count++] = *part;
            continue;
        }
        whole->has_file |= part->has_file;
        whole->has_index |= part->has_index;
        whole->file_size += part->file_size;
        whole->index_size += part->index_size;
        whole->last_use = MAX(whole->last_use, part->last_use);
        free(part->name);
    }
    survey->items.count = count;
}

// Its seal is not checked, since that would mean reading all of every index.
static enum symbol_quality quality_claimed_by(const char *index)
{
    struct error ignored;
    AUTO_CLOSE int fd = -1;
    uint64_t size;
    return file_open_regular(index, &ignored, &fd, &size) == STATUS_OK
               ? indexes_peek_quality(fd, true)
               : QUALITY_NONE;
}

static void describe_module(struct cache *cache, struct survey_item *item)
{
    struct catalogue_entry *facts = &item->facts, recorded;
    bool is_recorded = catalogue_get_entry(cache->catalogue, item->name, &recorded);
    SCOPED(entry_deinit) struct entry entry = entry_of(cache->root, &item->module);
    uint64_t size = facts->size;
    enum cache_hold hold = item->has_file ? entry_hold(&entry) : HOLD_NONE;
    if (is_recorded && recorded.size == size && recorded.hold == hold) {
        *facts = recorded;
        return;
    }
    struct kept_file kept = entry_read(&entry, QUALITY_NONE);
    facts->hold = hold;
    facts->quality = MAX(quality_claimed_by(entry.index), kept.quality);
    snprintf(facts->origin, sizeof(facts->origin), "%s",
             *recorded.origin ? recorded.origin : kept.origin);
    snprintf(facts->name, sizeof(facts->name), "%s",
             *recorded.name ? recorded.name
             : *kept.name   ? kept.name
                            : item->module.name);
    // A change that came after the walk has been recorded by whoever made it.
    struct catalogue_entry now;
    if (size > 0 && catalogue_get_entry(cache->catalogue, item->name, &now) == is_recorded &&
        now.size == recorded.size)
        catalogue_put_entry(cache->catalogue, item->name, facts);
}

static void describe(struct cache *cache, struct survey_item *item)
{
    item->facts.size = item->file_size + item->index_size;
    if (item->kind == ITEM_STALE)
        return;
    int64_t last_use = catalogue_last_use(cache->catalogue, item->name);
    item->last_use = MAX(item->last_use, last_use);
    if (item->kind != ITEM_MODULE)
        return;
    describe_module(cache, item);
    memcpy(item->module.name, item->facts.name, sizeof(item->module.name));
}

void survey_take(struct cache *cache, struct survey *survey)
{
    AUTO_VECTOR catalogue_names recorded = {0};
    catalogue_list(cache->catalogue, &recorded);
    *survey = (struct survey){0};
    struct walk walk = {.cache = cache, .survey = survey};
    walk_folder(&walk, "files", 3);
    if (walk.has_moved) {
        survey_deinit(survey);
        walk_folder(&walk, "files", 3);
    }
    walk_folder(&walk, "index", 2);
    walk_folder(&walk, "private", 1);
    remove_empty_folders(&walk);
    merge_parts(survey);
    VECTOR_FOR (item, &survey->items) {
        describe(cache, item);
        survey->size += item->facts.size;
        survey->held_size += item->facts.hold != HOLD_NONE ? item->facts.size : 0;
    }
    VECTOR_FOR (name, &recorded) {
        if (survey->items.count == 0 ||
            !bsearch(&(struct survey_item){.name = *name}, survey->items.items, survey->items.count,
                     sizeof(struct survey_item), compare_names))
            catalogue_erase_entry(cache->catalogue, *name);
        free(*name);
    }
}

void survey_deinit(struct survey *survey)
{
    VECTOR_FOR (item, &survey->items)
        free(item->name);
    VECTOR_FREE(&survey->items);
}

char *survey_index_path(const struct cache *cache, const struct survey_item *item)
{
    if (item->kind == ITEM_STALE)
        return memory_copy_text(item->name);
    return entry_index_path(cache->root, item->kind == ITEM_PRIVATE ? "private" : "index",
                            item->name);
}
