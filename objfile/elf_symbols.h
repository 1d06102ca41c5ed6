// The functions in .symtab and .dynsym.
#pragma once

#include "base/search.h"
#include "index/builder.h"
#include "objfile/elf_file.h"

/** In address order. `max_size` is the exact size, and names lack versions and clone suffixes. */
struct elf_symbols {
    struct index_symbol *items;
    size_t count, capacity;
    uint64_t kernel_text, kernel_stext; // The labels _text and _stext, or 0.
};

/** Names are borrowed from the file. */
MUST_USE enum status elf_symbols_read(const struct elf_file *file, struct error *err,
                                      struct elf_symbols *symbols);
void elf_symbols_deinit(struct elf_symbols *symbols);

/** The start of `name` that is left without a version or a clone's suffix. */
struct bytes elf_symbols_bare_name(const char *name);

/** The place of the first symbol at or after `address`. */
static inline size_t elf_symbols_from(const struct elf_symbols *symbols, uint64_t address)
{
    return SEARCH_FIRST(i, symbols->count, symbols->items[i].address >= address);
}
