#include "index/identity.h"

#include "base/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#define GUID_DIGITS 32
#define AGE_DIGITS 8
#define FEWEST_BUILD_ID_DIGITS 8
#define MOST_BUILD_ID_DIGITS 64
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

static bool parse_pdb_id(struct bytes text, struct debug_id *id)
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

static bool is_build_id(struct bytes text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (!isxdigit(text.data[i]))
            return false;
    }
    bool is_pdb_id = text.size == GUID_DIGITS + AGE_DIGITS
                         ? text_ends_with_any_case(text, "ffffffff")
                         : text.size > GUID_DIGITS && text.size < GUID_DIGITS + AGE_DIGITS;
    return !is_pdb_id && text.size % 2 == 0 && text.size >= FEWEST_BUILD_ID_DIGITS &&
           text.size <= MOST_BUILD_ID_DIGITS;
}

struct debug_id debug_id_from_build_id(struct bytes build_id)
{
    struct debug_id id = {.kind = DEBUG_ID_ELF};
    size_t size = MIN(build_id.size, MOST_BUILD_ID_DIGITS / 2);
    for (size_t i = 0; i < size || !is_build_id(bytes_of(id.text)); i++)
        snprintf(id.text + 2 * i, sizeof("00"), "%02x", i < size ? build_id.data[i] : 0);
    return id;
}

struct debug_id debug_id_for_breakpad(const struct debug_id *build_id)
{
    uint8_t guid[DEBUG_ID_GUID_SIZE] = {0};
    struct bytes digits = bytes_of(build_id->text);
    for (size_t i = 0; i < MIN(sizeof(guid), digits.size / 2); i++) {
        uint64_t byte;
        if (text_parse_hex((struct bytes){digits.data + 2 * i, 2}, &byte))
            guid[i] = (uint8_t)byte;
    }
    return debug_id_from_guid(guid, 0);
}

bool debug_id_parse(struct bytes text, struct debug_id *id)
{
    if (!is_build_id(text))
        return parse_pdb_id(text, id);
    *id = (struct debug_id){.kind = DEBUG_ID_ELF};
    for (size_t i = 0; i < text.size; i++)
        id->text[i] = (char)tolower(text.data[i]);
    return true;
}

struct code_id code_id_from_pe(uint32_t link_time, uint32_t image_size)
{
    struct code_id id;
    snprintf(id.text, sizeof(id.text), "%08" PRIX32 "%" PRIx32, link_time, image_size);
    return id;
}

struct code_id code_id_from_checksum(uint32_t checksum, uint32_t image_size)
{
    struct code_id id;
    snprintf(id.text, sizeof(id.text), CODE_ID_CHECKSUM_PREFIX "%.16s",
             code_id_from_pe(checksum, image_size).text);
    return id;
}

static bool parse_stamp_and_size(struct bytes text, uint64_t *stamp, uint64_t *size)
{
    return text.size > LINK_TIME_DIGITS &&
           text_parse_hex((struct bytes){text.data, LINK_TIME_DIGITS}, stamp) &&
           text_parse_hex(
               (struct bytes){text.data + LINK_TIME_DIGITS, text.size - LINK_TIME_DIGITS}, size) &&
           *size <= UINT32_MAX;
}

bool code_id_may_match(const struct debug_id *checksum_id, const char *folder_name)
{
    const char *size = checksum_id->text + strlen(CODE_ID_CHECKSUM_PREFIX) + LINK_TIME_DIGITS;
    return strcasecmp(folder_name, checksum_id->text) == 0 ||
           (strlen(folder_name) > LINK_TIME_DIGITS &&
            strcasecmp(folder_name + LINK_TIME_DIGITS, size) == 0);
}

bool code_id_parse(struct bytes text, struct debug_id *id)
{
    struct bytes prefix = {text.data, MIN(text.size, strlen(CODE_ID_CHECKSUM_PREFIX))};
    size_t skipped = text_equal_any_case(prefix, CODE_ID_CHECKSUM_PREFIX) ? prefix.size : 0;
    uint64_t stamp, size;
    if (!parse_stamp_and_size((struct bytes){text.data + skipped, text.size - skipped}, &stamp,
                              &size))
        return false;
    *id = (struct debug_id){.kind = DEBUG_ID_IMAGE};
    snprintf(
        id->text, sizeof(id->text), "%s",
        (skipped ? code_id_from_checksum : code_id_from_pe)((uint32_t)stamp, (uint32_t)size).text);
    return true;
}
