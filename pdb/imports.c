#include "pdb/imports.h"

#include "base/hash.h"
#include "base/text.h"
#include "pdb/subsections.h"

#define INDEX_BITS 20
#define GROUP_MASK 0x7ff
#define NO_COMPILAND UINT32_MAX

void imports_deinit(struct imports *imports)
{
    map_deinit(&imports->compiland_by_name);
    map_deinit(&imports->compiland_by_path);
    map_deinit(&imports->loaded);
    map_deinit(&imports->exports);
    buffer_deinit(&imports->copy);
}

/** Imports spell the name in lower case. */
static uint64_t hash_name(struct imports *imports, struct bytes name)
{
    imports->copy.size = 0;
    text_add_lower(&imports->copy, name);
    return hash_bytes(buffer_bytes(&imports->copy));
}

/** A name that several compilands have stands for none of them. */
static void map_names(struct imports *imports, const struct dbi *dbi)
{
    for (uint32_t number = 1; number <= dbi->compilands.count; number++) {
        uint64_t hash = hash_name(imports, dbi->compilands.items[number - 1].name);
        if (map_get_or_put(&imports->compiland_by_name, hash, number) != number)
            map_put(&imports->compiland_by_name, hash, NO_COMPILAND);
    }
}

static uint32_t find_compiland(struct imports *imports, const struct dbi *dbi, struct bytes paths,
                               uint32_t path)
{
    uint32_t number = map_get(&imports->compiland_by_path, path);
    if (number != 0)
        return number;
    if (imports->compiland_by_name.count == 0)
        map_names(imports, dbi);
    struct cursor c = cursor_over(paths);
    cursor_skip(&c, path);
    number = map_get(&imports->compiland_by_name, hash_name(imports, cursor_string(&c)));
    return map_get_or_put(&imports->compiland_by_path, path, number != 0 ? number : NO_COMPILAND);
}

static enum status load_exports(struct imports *imports, const struct msf *msf,
                                const struct dbi *dbi, uint32_t number, struct error *err)
{
    if (map_get(&imports->loaded, number))
        return STATUS_OK;
    const struct dbi_compiland *compiland = &dbi->compilands.items[number - 1];
    struct bytes lines;
    TRY(msf_read(msf, compiland->stream, compiland->lines_offset, compiland->lines_size,
                 &imports->copy, err, &lines));
    for (struct cursor c = cursor_over(lines); cursor_left(&c) > 0;) {
        struct cursor body;
        if (subsection_next(&c, &body) != DEBUG_S_CROSSSCOPEEXPORTS)
            continue;
        while (cursor_left(&body) > 0) {
            uint32_t local = cursor_u32(&body);
            uint32_t id = cursor_u32(&body);
            if (imports_hold(local) && id != 0) // The others are types.
                map_put(&imports->exports, map_pair(number, local), id);
        }
    }
    map_put(&imports->loaded, number, 1);
    return STATUS_OK;
}

enum status imports_resolve(struct imports *imports, const struct msf *msf, const struct dbi *dbi,
                            struct bytes paths, struct bytes list, struct error *err, uint32_t *id)
{
    // The list has a group for each compiland: its name, a count, and that many local numbers.
    struct cursor c = cursor_over(list);
    for (uint32_t group = *id >> INDEX_BITS & GROUP_MASK; group > 0; group--) {
        cursor_skip(&c, 4);
        cursor_skip(&c, 4 * (uint64_t)cursor_u32(&c));
    }
    uint32_t path = cursor_u32(&c);
    struct cursor locals = cursor_over(cursor_bytes(&c, 4 * (uint64_t)cursor_u32(&c)));
    cursor_skip(&locals, 4 * (*id & ((1U << INDEX_BITS) - 1)));
    uint32_t local = cursor_u32(&locals);

    *id = 0;
    uint32_t number = locals.overrun ? NO_COMPILAND : find_compiland(imports, dbi, paths, path);
    if (number == NO_COMPILAND)
        return STATUS_OK;
    TRY(load_exports(imports, msf, dbi, number, err));
    *id = map_get(&imports->exports, map_pair(number, local));
    return STATUS_OK;
}
