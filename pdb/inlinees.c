#include "pdb/inlinees.h"

#include "base/cursor.h"
#include "index/spelling.h"
#include "index/unit.h"

enum leaf_kind {
    LF_CLASS = 0x1504,
    LF_STRUCTURE = 0x1505,
    LF_UNION = 0x1506,
    LF_ENUM = 0x1507,
    LF_INTERFACE = 0x1519,
    LF_FUNC_ID = 0x1601,
    LF_MFUNC_ID = 0x1602,
    LF_SUBSTR_LIST = 0x1604,
    LF_STRING_ID = 0x1605,
    LF_CLASS2 = 0x1608,
    LF_STRUCTURE2 = 0x1609,
    LF_UNION2 = 0x160a,
    LF_INTERFACE2 = 0x160b,
    LF_NUMERIC = 0x8000,
};

void inlinee_namer_deinit(struct inlinee_namer *namer)
{
    buffer_deinit(&namer->name);
    buffer_deinit(&namer->id_copy);
    buffer_deinit(&namer->parent_copy);
    buffer_deinit(&namer->list_copy);
}

/** A small number stands for itself. A larger one says which kind of number follows. */
static void skip_number(struct cursor *c)
{
    static const uint8_t sizes[] = {1, 2, 2, 4, 4, 4, 8, 10, 16, 8, 8};
    uint16_t kind = cursor_u16(c);
    if (kind >= LF_NUMERIC + ARRAY_COUNT(sizes))
        cursor_fail(c);
    else if (kind >= LF_NUMERIC)
        cursor_skip(c, sizes[kind - LF_NUMERIC]);
}

static enum status add_class_name(struct inlinee_namer *namer, uint32_t type, struct error *err)
{
    struct bytes record;
    TRY(types_find(namer->types, type, &namer->parent_copy, err, &record));
    struct cursor c = cursor_over(record);
    uint16_t kind = cursor_u16(&c);
    switch (kind) {
    case LF_CLASS:
    case LF_STRUCTURE:
    case LF_INTERFACE:
    case LF_UNION:
        cursor_skip(&c, kind == LF_UNION ? 8 : 16);
        skip_number(&c); // The size.
        break;
    case LF_CLASS2:
    case LF_STRUCTURE2:
    case LF_INTERFACE2:
    case LF_UNION2:
        cursor_skip(&c, kind == LF_UNION2 ? 8 : 16);
        skip_number(&c); // The count of members.
        skip_number(&c);
        break;
    case LF_ENUM:
        cursor_skip(&c, 12);
        break;
    default:
        return STATUS_OK;
    }
    struct bytes name = cursor_string(&c);
    if (c.overrun)
        return PDB_DAMAGED(err, "type %#x is cut short", type);
    buffer_add(&namer->name, name.data, name.size);
    return STATUS_OK;
}

/** Gives a string's own text, and the id of the list of strings that come before it. */
static enum status read_string(struct inlinee_namer *namer, uint32_t id, struct error *err,
                               uint32_t *list, struct bytes *text)
{
    struct bytes record;
    TRY(types_find(namer->ids, id, &namer->parent_copy, err, &record));
    struct cursor c = cursor_over(record);
    if (cursor_u16(&c) != LF_STRING_ID)
        cursor_fail(&c);
    *list = cursor_u32(&c);
    *text = cursor_string(&c);
    return STATUS_OK;
}

static enum status add_namespace(struct inlinee_namer *namer, uint32_t id, struct error *err)
{
    uint32_t list;
    struct bytes text, record;
    TRY(read_string(namer, id, err, &list, &text));
    TRY(types_find(namer->ids, list, &namer->list_copy, err, &record));
    struct cursor c = cursor_over(record);
    if (cursor_u16(&c) == LF_SUBSTR_LIST) {
        for (uint32_t left = cursor_u32(&c);
             left > 0 && !c.overrun && namer->name.size <= INDEX_MAX_STRING_SIZE; left--) {
            TRY(read_string(namer, cursor_u32(&c), err, &list, &text));
            buffer_add(&namer->name, text.data, text.size);
        }
        TRY(read_string(namer, id, err, &list, &text));
    }
    buffer_add(&namer->name, text.data, text.size);
    return STATUS_OK;
}

enum status inlinee_name(struct inlinee_namer *namer, uint32_t id, struct error *err,
                         struct bytes *name)
{
    *name = (struct bytes){0};
    struct bytes record;
    TRY(types_find(namer->ids, id, &namer->id_copy, err, &record));
    if (record.size == 0)
        return STATUS_OK;
    struct cursor c = cursor_over(record);
    uint16_t kind = cursor_u16(&c);
    uint32_t parent = cursor_u32(&c);
    cursor_skip(&c, 4); // Its type.
    struct bytes own_name = cursor_string(&c);
    if (c.overrun || (kind != LF_FUNC_ID && kind != LF_MFUNC_ID))
        return PDB_DAMAGED(err, "the inlined function %#x has no name", id);

    namer->name.size = 0;
    TRY(kind == LF_MFUNC_ID ? add_class_name(namer, parent, err)
                            : add_namespace(namer, parent, err));
    if (namer->name.size > 0)
        buffer_add_text(&namer->name, "::");
    buffer_add(&namer->name, own_name.data, own_name.size);
    spelling_unify_recorded(&namer->name);
    *name = buffer_bytes(&namer->name);
    return STATUS_OK;
}
