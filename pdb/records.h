// Picks out of one compiland's symbol records the few kinds that describe code.
#pragma once

#include "base/map.h"
#include "pdb/sections.h"

struct procedure {
    struct extent extent; // Empty if the linker dropped it.
    struct bytes name;
    uint32_t first_site, site_count;  // Its inlined calls, each after its caller.
    uint32_t first_block, last_block; // Its separated blocks, counted from 1.
};

/** Cold code that the compiler moved away from its function. */
struct separated_block {
    struct extent extent;
    uint32_t parent_address;
    uint32_t next; // Of the same procedure, counted from 1.
    bool has_procedure;
};

struct inline_site {
    uint32_t inlinee;
    uint32_t caller; // Counted from 1 among the procedure's sites; 0 is the procedure.
    struct bytes annotations;
};

/** A jump that the linker added, to link incrementally or to reach further. */
struct trampoline {
    struct extent extent;
    uint32_t target;
};

typedef VECTOR(struct trampoline) trampoline_list;

/** Its memory is used again for each compiland that a thread reads. */
struct records {
    VECTOR(struct procedure) procedures;
    VECTOR(struct separated_block) blocks;
    VECTOR(struct inline_site) sites;
    trampoline_list trampolines;
    bool has_managed_code;
};

void records_deinit(struct records *records);

/** The results borrow from `symbols`. */
MUST_USE enum status records_load(struct records *records, struct bytes symbols,
                                  const struct sections *sections, struct error *err);
