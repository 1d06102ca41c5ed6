// What ties a symbol file to one build of a module.
#pragma once

#include "base/bytes.h"

enum debug_id_kind {
    DEBUG_ID_NONE,
    DEBUG_ID_PDB,   // A GUID and an age.
    DEBUG_ID_ELF,   // A build id.
    DEBUG_ID_IMAGE, // The code id of a PE image, when the image itself is what is wanted.
};

#define DEBUG_ID_GUID_SIZE 16

/**
 * Held as its canonical text. For a PDB that is 32 upper-case digits, then the age in unpadded
 * lower-case hex. A build id is in lower-case hex.
 */
struct debug_id {
    enum debug_id_kind kind;
    char text[68];
};

/** `guid` is as stored in a PDB, an image or a trace. */
struct debug_id debug_id_from_guid(const uint8_t guid[DEBUG_ID_GUID_SIZE], uint32_t age);

/** Zeros are added to an id that is too short for debug_id_parse(), or would pass for a PDB's. */
struct debug_id debug_id_from_build_id(struct bytes build_id);

/** Breakpad reads the start of a build id as a GUID, and gives it the age 0. */
struct debug_id debug_id_for_breakpad(const struct debug_id *build_id);

/**
 * Reads an id in any letter case. It is a PDB's if it has a GUID's dashes or braces, 33 to 39
 * digits, or 40 that end in FFFFFFFF. Otherwise 4 to 32 whole bytes are a build id.
 */
MUST_USE bool debug_id_parse(struct bytes text, struct debug_id *id);

/** The kinds are not compared, since a PDB's id with a huge age reads as a build id. */
static inline bool debug_id_equal(const struct debug_id *left, const struct debug_id *right)
{
    return strcasecmp(left->text, right->text) == 0;
}

/** The key of a PE image in a symbol store. */
struct code_id {
    char text[26];
};

struct code_id code_id_from_pe(uint32_t link_time, uint32_t image_size);

/**
 * Stands in for the key where a trace has no link time, as for most images that were loaded before
 * it began. No store files an image under this, but an image at hand can be checked against it.
 */
struct code_id code_id_from_checksum(uint32_t checksum, uint32_t image_size);

#define CODE_ID_CHECKSUM_PREFIX "checksum-"

static inline bool code_id_is_checksum(const char *text)
{
    return strncmp(text, CODE_ID_CHECKSUM_PREFIX, strlen(CODE_ID_CHECKSUM_PREFIX)) == 0;
}

/** Whether a store's folder of this name may hold the image that a checksum id stands for. */
bool code_id_may_match(const struct debug_id *checksum_id, const char *folder_name);

/** Reads either code id, in any letter case, as an id of the kind DEBUG_ID_IMAGE. */
MUST_USE bool code_id_parse(struct bytes text, struct debug_id *id);
