// The progress bar: one line on standard error, drawn only on a terminal and only once the
// command has run long enough for anyone to wonder.
#pragma once

#include "client/symd.h"

/** Shows a stage, such as "Reading", and how much of it is done. */
void progress_show_share(const char *stage, uint64_t done, uint64_t total);

/** Shows downloads and indexing. It fits symd_options.on_progress. */
void progress_show_symbols(void *unused, const struct symd_progress *progress);

/** Wipes the line. Call it before writing anything else to the terminal. */
void progress_clear(void);

void progress_disable(void);

/** The width of the terminal on `fd`, or 0 if it is none. */
unsigned terminal_columns(int fd);
