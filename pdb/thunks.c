#include "pdb/thunks.h"

#include "base/cursor.h"
#include "base/map.h"
#include "pdb/publics.h"

enum status thunks_read_table(const struct msf *msf, const struct dbi *dbi,
                              const struct sections *sections, struct error *err,
                              trampoline_list *thunks)
{
    if (dbi->publics_stream == MSF_NO_STREAM)
        return STATUS_OK;
    SCOPED(buffer_deinit) struct buffer copy = {0};
    struct bytes header, targets;
    TRY(msf_read(msf, dbi->publics_stream, 0, PUBLICS_HEADER_SIZE, &copy, err, &header));
    struct cursor c = cursor_over(header);
    uint64_t start = PUBLICS_HEADER_SIZE + (uint64_t)cursor_u32(&c); // Past the hash table.
    start += cursor_u32(&c);                                         // And the address map.
    uint64_t count = cursor_u32(&c);
    uint32_t size = cursor_u32(&c);
    uint16_t section = cursor_u16(&c);
    cursor_skip(&c, 2);
    uint32_t offset = cursor_u32(&c);

    TRY(msf_read(msf, dbi->publics_stream, start, 4 * count, &copy, err, &targets));
    for (size_t i = 0; i < count; i++, offset += size) {
        struct extent extent = sections_locate(sections, section, offset, size);
        if (extent.size == 0)
            break;
        VECTOR_PUSH(thunks, (struct trampoline){extent, load_u32(targets.data + 4 * i)});
    }
    return STATUS_OK;
}

void thunks_add(const trampoline_list *thunks, const struct index_builder *builder,
                struct index_unit *unit)
{
    SCOPED(buffer_deinit) struct buffer name = {0};
    SCOPED(map_deinit) struct map seen = {0};
    VECTOR_FOR (thunk, thunks) {
        if (map_get(&seen, thunk->extent.address))
            continue;
        map_put(&seen, thunk->extent.address, 1);
        struct bytes target = index_builder_name_at(builder, thunk->target);
        if (target.size == 0)
            continue;
        name.size = 0;
        buffer_add_text(&name, DEMANGLE_THUNK_PREFIX);
        buffer_add(&name, target.data, target.size);
        index_unit_begin_function(unit,
                                  (struct index_function){
                                      .name = index_unit_add_string(unit, buffer_bytes(&name)),
                                      .entry = thunk->extent.address,
                                      .quality = QUALITY_PUBLIC,
                                  });
        index_unit_add_piece(unit, thunk->extent.address, thunk->extent.size);
        index_unit_end_function(unit);
    }
}
