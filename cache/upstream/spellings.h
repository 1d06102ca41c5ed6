// The paths under which a server may keep a module's symbols, best first.
#pragma once

#include "cache/upstream/sources.h"

/** A store that has this file at its root is laid out in two tiers. */
#define TIER_MARKER "index2.txt"

/** In order of preference. */
enum layout {
    LAYOUT_PLAIN,
    LAYOUT_CABINET,
    LAYOUT_LOWER_CASE,
    LAYOUT_LOWER_CASE_CABINET,
    LAYOUT_MSFZ,
    LAYOUT_POINTER,
    LAYOUT_BREAKPAD, // From here on, they hold less than the symbol file itself.
    LAYOUT_EXECUTABLE,
    LAYOUT_COUNT,
};

struct spellings {
    char
        *paths[LAYOUT_COUNT]; // Percent-encoded. NULL where a layout adds nothing; never the first.
};

struct spellings spellings_of(const struct module_key *module, enum source_kind kind,
                              bool two_tiers);
void spellings_deinit(struct spellings *spellings);

/** Whether the module's paths depend on TIER_MARKER. */
bool spellings_have_tiers(const struct module_key *module, enum source_kind kind);
