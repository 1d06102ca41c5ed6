// A fallible call returns a status, which says what kind of thing went wrong, and fills the
// caller's error with a sentence for the user. Its outputs come after the error.
#pragma once

#include "base/macros.h"

enum status {
    STATUS_OK,
    STATUS_MALFORMED,   // The input breaks its format.
    STATUS_UNSUPPORTED, // The input may be sound, but is of a kind that we do not read.
    STATUS_MISMATCHED,  // The input is sound, but is not the one that was asked for.
    STATUS_OVER_LIMIT,
    STATUS_NOT_FOUND,
    STATUS_TIMED_OUT,
    STATUS_SYSTEM,
    STATUS_USAGE,
};

struct error {
    char message[768];
};

PRINTF_LIKE(2, 3) void error_set(struct error *err, const char *format, ...);

/** Puts "CONTEXT: " before the message, as a caller that knows the file's name would. */
PRINTF_LIKE(2, 3) void error_prefix(struct error *err, const char *format, ...);

/** Sets the message and evaluates to `status`. `%m` in the format gives the text of errno. */
#define FAIL(err, status, ...) (error_set((err), __VA_ARGS__), (status))

/** Returns from the calling function if `call` fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        enum status try_status = (call);                                                           \
        if (UNLIKELY(try_status != STATUS_OK))                                                     \
            return try_status;                                                                     \
    } while (0)
