// Reads an index: the immutable table that maps one module's addresses to frames.
//
// A worker wrote the bytes, so nothing in them is trusted. Any number of threads may read at once.
#pragma once

#include "base/bytes.h"
#include "base/error.h"
#include "index/identity.h"
#include "index/outcome.h"
#include "index/placement.h"

/** Rises whenever the format or the answers change, so that older indexes are rebuilt. */
#define INDEX_VERSION 7

struct index;

/** Borrows `bytes` until index_close(). Refuses a cut or foreign file in constant time. */
MUST_USE enum status index_open(struct bytes bytes, struct error *err, struct index **index);
void index_close(struct index **index);

const struct debug_id *index_debug_id(const struct index *index);

/** Of an image, the name of the file that holds its full symbols; otherwise empty. */
const char *index_symbol_file(const struct index *index);

/** Zeroed unless it was made from an ELF file. */
const struct code_layout *index_code_layout(const struct index *index);

/** The quality of its best answers. */
enum symbol_quality index_quality(const struct index *index);

/** What one address maps to. The other fields are zero where the quality is QUALITY_NONE. */
struct index_hit {
    enum symbol_quality quality;
    uint32_t offset; // From the start of the function that physically holds the address.
    uint32_t scope;  // The innermost function, inlined or not.
    uint32_t file;   // With the line, the position in that scope; 0 if unknown.
    uint32_t line;
    uint32_t aliases; // For index_alias(); 0 unless several functions share the address.
};

/** A function, or one inlined call of a function. Scope 0 is none. */
struct index_scope {
    uint32_t name;
    uint32_t caller;    // The scope that it was inlined into, always a lower number, or 0.
    uint32_t call_file; // With the line, the position of the call in the caller.
    uint32_t call_line;
};

/** Looks up addresses in any order, exactly as given. Big batches are the fast way. */
void index_lookup(const struct index *index, const uint64_t *addresses, size_t count,
                  struct index_hit *hits);

/** A number out of range gives a zeroed scope. */
struct index_scope index_scope(const struct index *index, uint32_t scope);

/** Starts loading a scope and its nearest callers, for a loop that will reach them soon. */
void index_prefetch_scope(const struct index *index, uint32_t scope);

/** The text of a name or file. Equal numbers mean equal text; 0 or a bad number gives "". */
struct bytes index_string(const struct index *index, uint32_t string);

/** The name of the nth other function at a hit's address, or 0 past the last. */
uint32_t index_alias(const struct index *index, uint32_t aliases, uint32_t nth);
