// The words in which every layer says how a search for symbols ended.
#pragma once

/** How the search for one module's symbols stands. The values are stored and sent. */
enum symbol_status {
    SYMBOLS_FOUND,
    SYMBOLS_PENDING,
    SYMBOLS_NOT_FOUND,
    SYMBOLS_DENIED,
    SYMBOLS_UNREACHABLE,
    SYMBOLS_MALFORMED,
    SYMBOLS_MISMATCHED,
    SYMBOLS_UNSUPPORTED,
    SYMBOLS_OVER_LIMIT,
    SYMBOLS_NO_IDENTITY,
    SYMBOL_STATUS_COUNT,
};

/** How much is known about an address, or at best in a file. Better is greater. */
enum symbol_quality {
    QUALITY_NONE,
    QUALITY_EXPORT,
    QUALITY_PUBLIC,
    QUALITY_FUNCTION,
    QUALITY_LINES,
    SYMBOL_QUALITY_COUNT,
};

/** The spellings that reports use, such as "not_found" and "lines". */
const char *symbol_status_name(enum symbol_status status);
const char *symbol_quality_name(enum symbol_quality quality);
