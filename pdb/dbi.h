// The two streams that describe the rest: the info stream, and the debug information (DBI) stream.
#pragma once

#include "index/identity.h"
#include "pdb/msf.h"

#define DBI_MACHINE_X86 0x14c
#define DBI_MACHINE_X64 0x8664

/** The optional streams, in the order in which the DBI stream lists them. */
enum dbi_extra {
    DBI_OMAP_TO_SOURCE = 3,
    DBI_SECTIONS = 5,
    DBI_XDATA = 7,
    DBI_PDATA = 8,
    DBI_ORIGINAL_SECTIONS = 10,
};

/** An object file that the linker took in. Its stream starts with its symbols. */
struct dbi_compiland {
    struct bytes name;
    uint16_t stream;
    uint32_t symbols_size, lines_size;
    uint64_t lines_offset;
};

struct dbi {
    struct debug_id id;
    uint16_t machine; // May be zero.
    uint16_t publics_stream, records_stream;
    uint32_t names_stream;
    VECTOR(struct dbi_compiland) compilands;
    struct bytes contributions, section_map, extras;
    struct buffer copy;
};

/** `dbi` must be zeroed, and needs dbi_close() even if this fails. */
MUST_USE enum status dbi_open(const struct msf *msf, struct error *err, struct dbi *dbi);
void dbi_close(struct dbi *dbi);

/** The number of an optional stream, or MSF_NO_STREAM. */
static inline uint16_t dbi_extra_stream(const struct dbi *dbi, enum dbi_extra extra)
{
    size_t at = 2 * (size_t)extra;
    return at + 2 <= dbi->extras.size ? load_u16(dbi->extras.data + at) : MSF_NO_STREAM;
}
