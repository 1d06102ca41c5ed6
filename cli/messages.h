// Lines on standard error. They are cleaned, since they quote text from outside.
#pragma once

#include "base/error.h"

/** Prints "symd: MESSAGE". */
PRINTF_LIKE(1, 2) void cli_say(const char *format, ...);

/** Prints "symd: warning: MESSAGE", unless cli_be_quiet() was called. */
PRINTF_LIKE(1, 2) void cli_warn(const char *format, ...);

/** Turns off warnings and the progress bar. */
void cli_be_quiet(void);

/** Prints the error of a failed status, and returns the exit status that fits. */
int cli_exit_status(enum status status, const struct error *err);
