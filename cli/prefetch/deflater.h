// A file as a zip member's source that arrives already deflated. libzip would use zlib, which takes
// several times as long as ISA-L.
#pragma once

#include "base/macros.h"

#include <signal.h>
#include <zip.h>

/** Shared by the members of one archive. */
struct packing {
    uint64_t done, total;
    const volatile sig_atomic_t *stop; // Reading fails once this is set.
};

/** Borrows `path`, which it opens only while libzip reads it. NULL leaves an error in `archive`. */
zip_source_t *deflater_create(zip_t *archive, const char *path, uint64_t size,
                              struct packing *packing);
