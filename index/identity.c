#include "index/identity.h"

#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#define GUID_DIGITS 32
#define AGE_DIGITS 8
#define LINK_TIME_DIGITS 8

static struct debug_id pdb_id(uint64_t guid_high, uint64_t guid_low, uint32_t age)
{
    struct debug_id id = {.kind = DEBUG_ID_PDB};
    snprintf(id.text, sizeof(id.text), "%016" PRIX64 "%016" PRIX64 "%" PRIx32, guid_high, guid_low,
             age);
    return id;
}

struct debug_id debug_id_from_guid(const uint8_t guid[DEBUG_ID_GUID_SIZE], uint32_t age)
{
    // The first three fields are little-endian integers; the last eight bytes are in order.
    uint64_t high =
        (uint64_t)load_u32(guid) << 32 | (uint64_t)load_u16(guid + 4) << 16 | load_u16(guid + 6);
    return pdb_id(high, __builtin_bswap64(load_u64(guid + 8)), age);
}

bool debug_id_parse(struct bytes text, struct debug_id *id)
{
    uint8_t digits[GUID_DIGITS + AGE_DIGITS];
    size_t count = 0;
    for (size_t i = 0; i < text.size; i++) {
        uint8_t character = text.data[i];
        if (character == '-' || character == '{' || character == '}')
            continue;
        if (!isxdigit(character) || count == sizeof(digits))
            return false;
        digits[count++] = character;
    }
    uint64_t high, low, age;
    if (count <= GUID_DIGITS || !text_parse_hex((struct bytes){digits, 16}, &high) ||
        !text_parse_hex((struct bytes){digits + 16, 16}, &low) ||
        !text_parse_hex((struct bytes){digits + GUID_DIGITS, count - GUID_DIGITS}, &age))
        return false;
    *id = pdb_id(high, low, (uint32_t)age);
    return true;
}

struct code_id code_id_from_pe(uint32_t link_time, uint32_t image_size)
{
    struct code_id id;
    snprintf(id.text, sizeof(id.text), "%08" PRIX32 "%" PRIx32, link_time, image_size);
    return id;
}

bool code_id_parse(struct bytes text, struct debug_id *id)
{
    uint64_t link_time, size;
    if (text.size <= LINK_TIME_DIGITS ||
        !text_parse_hex((struct bytes){text.data, LINK_TIME_DIGITS}, &link_time) ||
        !text_parse_hex((struct bytes){text.data + LINK_TIME_DIGITS, text.size - LINK_TIME_DIGITS},
                        &size) ||
        size > UINT32_MAX)
        return false;
    *id = (struct debug_id){.kind = DEBUG_ID_IMAGE};
    snprintf(id->text, sizeof(id->text), "%s",
             code_id_from_pe((uint32_t)link_time, (uint32_t)size).text);
    return true;
}
