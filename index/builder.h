// Builds an index. Every input format feeds this one builder, in this order:
//
//   1. index_builder_add_units()    functions of known size, with their lines and inlined calls
//   2. index_builder_add_symbols()  names without sizes, for what is left; the better kind first
//   3. index_builder_set_moves()    only if the code was rearranged after it was described
//
// Where functions overlap, the one that starts later wins until it ends. Of those that start
// together, one is chosen by a fixed rule and the others become its aliases.
#pragma once

#include "base/error.h"
#include "index/demangle.h"
#include "index/identity.h"
#include "index/placement.h"
#include "index/unit.h"

struct index_builder;

struct index_builder *index_builder_create(void);
void index_builder_destroy(struct index_builder **builder);

void index_builder_set_id(struct index_builder *builder, const struct debug_id *id);

void index_builder_set_code_layout(struct index_builder *builder, const struct code_layout *layout);

/** Says that the input is an image whose own symbols are in a file of this name and the same id. */
void index_builder_set_symbol_file(struct index_builder *builder, struct bytes name);

/** Describes the nth unit. Calls run in parallel, and no two running calls share a `thread`. */
typedef enum status index_unit_reader(void *context, size_t nth, unsigned thread,
                                      struct index_unit *unit, struct error *err);

/** Calls `read` for each of `count` units. Returns the failure of the first that fails. */
MUST_USE enum status index_builder_add_units(struct index_builder *builder, size_t count,
                                             index_unit_reader *read, void *context,
                                             struct error *err);

/**
 * The same in child processes, for a reader that threads cannot share. Each child has a copy of
 * `context`, takes its units in rising order, and dies with the caller, which must have no other
 * threads. A child that crashes fails the call, and one that runs out of memory ends the caller.
 */
MUST_USE enum status index_builder_add_units_in_processes(struct index_builder *builder,
                                                          size_t count, index_unit_reader *read,
                                                          void *context, struct error *err);

/** A linker's name for an address, such as a public symbol or an export. */
struct index_symbol {
    uint64_t address;
    uint64_t entry;    // The same, unless this is a later part of a function.
    uint32_t max_size; // How far it can reach at most.
    struct bytes name; // As the linker spells it. Data, or no name, only ends the symbol before.
};

/**
 * Names the code from each symbol up to the next symbol or function, unless a function holds it.
 * The symbols must be in address order. Only the names that are used get demangled.
 */
void index_builder_add_symbols(struct index_builder *builder, const struct index_symbol *symbols,
                               size_t count, enum symbol_quality quality,
                               enum demangle_style style);

/** The name of what was added so far that starts at `address`, or "". Any thread may ask. */
struct bytes index_builder_name_at(const struct index_builder *builder, uint64_t address);

/** The `size` bytes that were described at `from` are at `to` in the final image. */
struct index_move {
    uint64_t from, to;
    uint32_t size;
};

/** Moves are in the order of `to` and do not overlap there. Code in none of them is dropped. */
void index_builder_set_moves(struct index_builder *builder, const struct index_move *moves,
                             size_t count);

/**
 * Writes the index to an empty file, after which the builder can only be destroyed.
 * Its bytes do not depend on the number of threads.
 */
MUST_USE enum status index_builder_write(struct index_builder *builder, int fd, struct error *err);
