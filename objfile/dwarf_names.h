// Gives functions the names that their symbols would demangle to, so that frames merge.
#pragma once

#include "base/buffer.h"
#include "base/pool.h"
#include "index/unit.h"
#include "objfile/dwarf_library.h"
#include "objfile/elf_symbols.h"

/** Zeroed but for `symbols`, it is ready. What it keeps between units changes no name. */
struct dwarf_names {
    const struct elf_symbols *symbols;
    struct pool demangled;
    struct map demangled_by_text;  // By the address of the mangled text.
    struct map children_by_parent; // Where the count and offsets are in `children`, plus one.
    VECTOR(uint64_t) children;
    struct buffer scratch;

    // The current unit.
    struct dwarf_reader *reader;
    struct index_unit *unit;
    bool has_scopes;
    struct map strings_by_offset; // Plus one, since an entry may have no name.
};

void dwarf_names_begin_unit(struct dwarf_names *names, struct dwarf_reader *reader,
                            struct index_unit *unit, uint64_t language);

/**
 * The unit's string for the function whose entry is at `offset`, or 0.
 *
 * GCC gives no linkage name to a function that is private to its unit, so that is taken from the
 * symbol at `address`. Inlined copies pass 0, and get the name that an earlier call found.
 */
uint32_t dwarf_names_find(struct dwarf_names *names, uint64_t offset, uint64_t address);
