// What ties a symbol file to one build of a module.
#pragma once

#include "base/bytes.h"

enum debug_id_kind {
    DEBUG_ID_NONE,
    DEBUG_ID_PDB, // A GUID and an age.
    DEBUG_ID_ELF,
    DEBUG_ID_IMAGE, // The code id of a PE image, when the image itself is what is wanted.
};

#define DEBUG_ID_GUID_SIZE 16

/** Held as its canonical text: 32 upper-case digits, then the age in unpadded lower-case hex. */
struct debug_id {
    enum debug_id_kind kind;
    char text[68];
};

/** `guid` is as stored in a PDB, an image or a trace. */
struct debug_id debug_id_from_guid(const uint8_t guid[DEBUG_ID_GUID_SIZE], uint32_t age);

/** Reads an id in any letter case, with or without a GUID's dashes and braces. */
MUST_USE bool debug_id_parse(struct bytes text, struct debug_id *id);

static inline bool debug_id_equal(const struct debug_id *left, const struct debug_id *right)
{
    return left->kind == right->kind && strcmp(left->text, right->text) == 0;
}

/** The key of a PE image in a symbol store. */
struct code_id {
    char text[17];
};

struct code_id code_id_from_pe(uint32_t link_time, uint32_t image_size);

/** Reads a code id, in any letter case, as an id of the kind DEBUG_ID_IMAGE. */
MUST_USE bool code_id_parse(struct bytes text, struct debug_id *id);
