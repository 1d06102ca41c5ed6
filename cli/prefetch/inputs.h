// Finds the modules in whatever the user named. Kinds of file are told apart by their contents.
#pragma once

#include "cli/options.h"
#include "cli/prefetch/wants.h"

/** Of what was met inside folders. A file that is named directly must be readable. */
struct input_counts {
    size_t skipped;    // Of other kinds.
    size_t unreadable; // Each has had its warning.
};

/** `all` takes every module that a trace loaded. A path of "-" is standard input. */
MUST_USE enum status inputs_read(struct cli_operands paths, bool all, struct error *err,
                                 struct wants *wants, struct input_counts *counts);
