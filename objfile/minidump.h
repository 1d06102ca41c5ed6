// The list of modules in a minidump, as Windows, Breakpad and Crashpad write it.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/vector.h"
#include "index/identity.h"

/** Paths are as recorded, and so not yet fit to show. What the dump does not say is empty. */
struct minidump_module {
    const char *path, *symbol_path;
    struct debug_id id; // For a PDB 2.0 it has text but no kind, since no reader takes those.
    struct code_id code_id;
};

typedef VECTOR(struct minidump_module) minidump_modules;

bool minidump_recognise(struct bytes file);

/** Appends the modules that were loaded. Their paths live in `arena`. */
MUST_USE enum status minidump_read_modules(struct bytes file, struct arena *arena,
                                           struct error *err, minidump_modules *modules);
