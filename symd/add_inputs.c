// Finds what there is to add. Only the start of each file is looked at here; workers read the rest.
#include "base/map.h"
#include "base/text.h"
#include "symd/add.h"
#include "symd/convert.h"
#include "symd/unpack.h"

#include <errno.h>
#include <fts.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <unistd.h>
#include <zip.h>

#define BUNDLE_LIST "symd-bundle.txt"
#define BUNDLE_HEADING "symd bundle "
#define BUNDLE_VERSION 1
#define BUNDLE_LIST_LIMIT (64 * MIB)

void add_list_deinit(struct add_list *list)
{
    VECTOR_FOR (item, &list->items)
        free(item->reason);
    VECTOR_FREE(&list->items);
    arena_deinit(&list->arena);
}

static void refuse(struct add_list *list, struct add_item item, enum add_state state,
                   const char *reason)
{
    item.state = state;
    item.reason = memory_copy_text(reason);
    VECTOR_PUSH(&list->items, item);
}

static void consider(struct add_list *list, struct add_item item, struct bytes head)
{
    struct bytes name = bytes_of(*item.member ? item.member : item.path);
    if (convert_recognise(head) || unpack_is_cabinet(head))
        VECTOR_PUSH(&list->items, item);
    else if (text_ends_with_any_case(name, ".pdb") || text_ends_with_any_case(name, ".pd_"))
        refuse(list, item, ADD_BAD, head.size ? "it is not a PDB" : "the file is empty");
    else
        refuse(list, item, ADD_SKIPPED,
               head.size ? "it is not a symbol file, an image or a zip" : "the file is empty");
}

static enum status read_member(zip_t *zip, zip_uint64_t nth, size_t limit, struct error *err,
                               struct buffer *contents)
{
    zip_file_t *member = zip_fopen_index(zip, nth, 0);
    if (!member)
        return FAIL(err, STATUS_MALFORMED, "cannot unpack it: %s", zip_strerror(zip));
    zip_int64_t got = zip_fread(member, buffer_reserve(contents, limit), limit);
    contents->size = (size_t)MAX(got, 0);
    if (got < 0)
        error_set(err, "cannot unpack it: %s", zip_file_strerror(member));
    zip_fclose(member);
    return got < 0 ? STATUS_MALFORMED : STATUS_OK;
}

static bool is_bundle_list(const zip_stat_t *facts)
{
    return text_equal_any_case(text_base_name(bytes_of(facts->name)), BUNDLE_LIST);
}

struct bundle {
    struct map by_member;
    VECTOR(const char *) keys;
};

static void bundle_deinit(struct bundle *bundle)
{
    map_deinit(&bundle->by_member);
    VECTOR_FREE(&bundle->keys);
}

// Zipping it again may put a folder on top, and change slashes and letter case.
static uint64_t member_hash(const char *member)
{
    struct bytes path = text_trim(bytes_of(member));
    uint64_t hash = 0;
    for (size_t at = path.size, slashes = 0; at > 0; at--) {
        uint8_t letter = path.data[at - 1] == '\\' ? '/' : path.data[at - 1];
        if (letter == '/' && ++slashes == 3)
            break;
        hash = map_mix(hash ^ (letter | 0x20U));
    }
    return hash;
}

/** The heading, then lines of NAME/ID, a tab and a member. */
static enum status read_bundle_list(struct add_list *list, struct bytes contents, struct error *err,
                                    struct bundle *bundle)
{
    TRY(text_skip_byte_order_mark(&contents, err));
    char *rest = arena_text(&list->arena, text_trim(contents));
    const char *heading = strsep(&rest, "\r\n");
    uint64_t version;
    if (strncasecmp(heading, BUNDLE_HEADING, strlen(BUNDLE_HEADING)) != 0 ||
        !text_parse_decimal(text_trim(bytes_of(heading + strlen(BUNDLE_HEADING))), &version))
        return FAIL(err, STATUS_MALFORMED, "it does not start with '" BUNDLE_HEADING "%d'",
                    BUNDLE_VERSION);
    if (version > BUNDLE_VERSION)
        return FAIL(err, STATUS_UNSUPPORTED,
                    "this is a bundle of version %" PRIu64
                    ", and this symd reads version %d; upgrade symd",
                    version, BUNDLE_VERSION);
    while (rest) {
        char *member = strsep(&rest, "\r\n");
        const char *key = strsep(&member, "\t");
        if (!member)
            continue;
        VECTOR_PUSH(&bundle->keys, key);
        map_put(&bundle->by_member, member_hash(member), (uint32_t)bundle->keys.count);
    }
    return STATUS_OK;
}

static enum status read_bundle(struct add_list *list, zip_t *zip, struct error *err,
                               struct bundle *bundle)
{
    zip_stat_t facts;
    for (zip_uint64_t i = 0; zip_stat_index(zip, i, 0, &facts) == 0; i++) {
        if (!is_bundle_list(&facts))
            continue;
        SCOPED(buffer_deinit) struct buffer contents = {0};
        enum status status = read_member(zip, i, MIN(facts.size, BUNDLE_LIST_LIMIT), err, &contents)
                                 ?: read_bundle_list(list, buffer_bytes(&contents), err, bundle);
        if (status != STATUS_OK) {
            error_prefix(err, BUNDLE_LIST);
            return status;
        }
    }
    return STATUS_OK;
}

static enum status gather_members(struct add_list *list, const struct add_item *whole, zip_t *zip,
                                  struct error *err)
{
    SCOPED(bundle_deinit) struct bundle bundle = {0};
    TRY(read_bundle(list, zip, err, &bundle));
    SCOPED(buffer_deinit) struct buffer head = {0};
    zip_stat_t facts;
    for (zip_uint64_t i = 0; zip_stat_index(zip, i, 0, &facts) == 0; i++) {
        if (text_base_name(bytes_of(facts.name)).size == 0 || is_bundle_list(&facts))
            continue;
        AUTO_FREE char *shown = memory_printf("%s in %s", facts.name, whole->shown);
        uint32_t listed = map_get(&bundle.by_member, member_hash(facts.name));
        struct add_item item = {arena_text(&list->arena, bytes_of(shown)),
                                whole->path,
                                arena_text(&list->arena, bytes_of(facts.name)),
                                listed ? bundle.keys.items[listed - 1] : NULL,
                                facts.size,
                                .is_required = whole->is_required};
        head.size = 0;
        if (read_member(zip, i, CONVERT_HEAD_SIZE, err, &head) == STATUS_OK)
            consider(list, item, buffer_bytes(&head));
        else
            refuse(list, item, ADD_BAD, err->message);
    }
    return STATUS_OK;
}

static void gather_file(struct add_list *list, struct add_item item)
{
    struct error err;
    AUTO_CLOSE int fd = -1;
    uint8_t start[CONVERT_HEAD_SIZE];
    enum status status = file_open_regular(item.shown, &err, &fd, &item.size);
    struct bytes head = {start, MIN(item.size, sizeof(start))};
    status = status ?: file_read_at(fd, start, head.size, 0, &err);
    if (status != STATUS_OK) {
        refuse(list, item, ADD_BAD, err.message);
        return;
    }
    if (!bytes_start_with(head, bytes_of("PK\3\4")) &&
        !bytes_start_with(head, bytes_of("PK\5\6"))) {
        consider(list, item, head);
        return;
    }
    zip_t *zip = zip_open(item.path, ZIP_RDONLY, NULL);
    if (!zip) {
        refuse(list, item, ADD_BAD, "the zip archive is cut short or damaged");
        return;
    }
    if (gather_members(list, &item, zip, &err) != STATUS_OK)
        refuse(list, item, ADD_BAD, err.message);
    zip_discard(zip);
}

// A link's own name is the one that counts, so only its folder is resolved.
static const char *absolute_path(struct arena *arena, const char *path)
{
    AUTO_FREE char *copy = memory_copy_text(path);
    AUTO_FREE char *folder = realpath(dirname(copy), NULL);
    const char *slash = strrchr(path, '/');
    AUTO_FREE char *whole = memory_printf("%s/%s", folder ?: "", slash ? slash + 1 : path);
    return arena_text(arena, bytes_of(whole));
}

static uint64_t identity_of(const struct stat *facts)
{
    return map_mix(facts->st_dev) ^ facts->st_ino;
}

static void gather_node(struct add_list *list, const FTSENT *node)
{
    bool is_named = node->fts_level == FTS_ROOTLEVEL;
    struct add_item item = {arena_text(&list->arena, bytes_of(node->fts_path)),
                            absolute_path(&list->arena, node->fts_path), "", .is_named = is_named,
                            .is_required = is_named};
    if (node->fts_info == FTS_F)
        gather_file(list, item);
    else if (node->fts_info == FTS_DEFAULT)
        refuse(list, item, ADD_SKIPPED, "it is a pipe or device, not a regular file");
    else if (node->fts_info == FTS_SLNONE || node->fts_errno == ELOOP)
        refuse(list, item, ADD_SKIPPED, "it is a link that leads nowhere");
    else
        refuse(list, item, ADD_BAD, strerror(node->fts_errno));
}

static int compare_nodes(const FTSENT **left, const FTSENT **right)
{
    return strcmp((*left)->fts_name, (*right)->fts_name);
}

static void gather_tree(struct add_list *list, FTS *tree, const struct cache *cache)
{
    SCOPED(map_deinit) struct map seen = {0};
    struct stat own;
    if (stat(cache->root, &own) == 0)
        map_put(&seen, identity_of(&own), 1);
    for (FTSENT *node; (node = fts_read(tree));) {
        if (node->fts_info == FTS_D) {
            if (map_get(&seen, identity_of(node->fts_statp)))
                fts_set(tree, node, FTS_SKIP);
            map_put(&seen, identity_of(node->fts_statp), 1);
        } else if (node->fts_info != FTS_DP && node->fts_info != FTS_DC) {
            gather_node(list, node);
        }
    }
}

void add_list_gather(struct add_list *list, const char *path, const struct cache *cache)
{
    size_t first = list->items.count;
    FTS *tree = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL, compare_nodes);
    if (tree) {
        gather_tree(list, tree, cache);
        fts_close(tree);
    }
    for (size_t i = first; i < list->items.count; i++) {
        if (list->items.items[i].state != ADD_SKIPPED || list->items.items[i].is_named)
            return;
    }
    refuse(list, (struct add_item){path, .is_named = true, .is_required = true}, ADD_BAD,
           "it holds no symbol files");
}
