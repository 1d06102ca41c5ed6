// All that symd asks of libdwarf, whose interface changes between versions.
//
// A failure sticks, as in a cursor: the call yields nothing, so every walk ends, and
// dwarf_reader_check() reports it. libdwarf has global state, so a process has one reader.
#pragma once

#include "objfile/dwarf_sections.h"

#include <libdwarf/dwarf.h> // The standard's constants.

/** Set in an offset that counts in the dwz file. */
#define DWARF_IN_SUPPLEMENT ((uint64_t)1 << 63)

struct dwarf_reader;

/** A node of a unit's tree. */
struct dwarf_entry {
    struct dwarf_reader *reader;
    void *handle; // NULL past the last sibling.
    uint64_t offset;
    unsigned tag;
};

/** An entry's own attributes. Those that it lacks are zero. Text lives as long as the sections. */
struct dwarf_facts {
    const char *name, *linkage_name;
    uint64_t origin; // The abstract instance or declaration that holds the other attributes.
    uint64_t call_file, call_line;
    bool is_external;

    // Of a unit's root.
    const char *folder;
    uint64_t low_address, language, line_table;
    bool has_line_table, is_split;
};

struct dwarf_range {
    uint64_t start, end;
};

typedef VECTOR(struct dwarf_range) dwarf_range_list;

/** Borrows the sections. `supplement` may be NULL. */
struct dwarf_reader *dwarf_reader_create(const struct dwarf_sections *sections,
                                         const struct dwarf_sections *supplement);
void dwarf_reader_destroy(struct dwarf_reader **reader);

/** Saves much time, in a process that will end without destroying its reader. */
void dwarf_reader_stop_tracking(void);

MUST_USE enum status dwarf_reader_check(const struct dwarf_reader *reader, struct error *err);
void dwarf_reader_fail(struct dwarf_reader *reader, const char *cause);

/** Moves to the next unit. After the last it returns false, and then starts over. */
bool dwarf_reader_next_unit(struct dwarf_reader *reader);

/** The root of the current unit, and its facts. */
struct dwarf_entry dwarf_reader_root(struct dwarf_reader *reader, struct dwarf_facts *facts);

/** The nth path that the current unit's line table lists, until the next unit is reached. */
const char *dwarf_reader_path(struct dwarf_reader *reader, uint64_t nth);

struct dwarf_entry dwarf_entry_at(struct dwarf_reader *reader, uint64_t offset);
struct dwarf_entry dwarf_entry_child(struct dwarf_entry parent);
void dwarf_entry_advance(struct dwarf_entry *entry);
void dwarf_entry_release(struct dwarf_entry *entry);

/** The offset of the root of the entry's unit. */
uint64_t dwarf_entry_root_offset(struct dwarf_entry entry);

/** Also appends the entry's code to `ranges`, unless that is NULL. Only in the current unit. */
struct dwarf_facts dwarf_entry_facts(struct dwarf_entry entry, dwarf_range_list *ranges);

#define DWARF_FOR_CHILDREN(child, parent)                                                          \
    for (SCOPED(dwarf_entry_release) struct dwarf_entry child = dwarf_entry_child(parent);         \
         (child).handle; dwarf_entry_advance(&(child)))
