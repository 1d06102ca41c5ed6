#include "index/outcome.h"

const char *symbol_status_name(enum symbol_status status)
{
    static const char *const names[SYMBOL_STATUS_COUNT] = {
        [SYMBOLS_FOUND] = "found",
        [SYMBOLS_PENDING] = "pending",
        [SYMBOLS_NOT_FOUND] = "not_found",
        [SYMBOLS_DENIED] = "denied",
        [SYMBOLS_UNREACHABLE] = "unreachable",
        [SYMBOLS_MALFORMED] = "malformed",
        [SYMBOLS_MISMATCHED] = "mismatched",
        [SYMBOLS_UNSUPPORTED] = "unsupported",
        [SYMBOLS_OVER_LIMIT] = "over_limit",
        [SYMBOLS_NO_IDENTITY] = "no_identity",
    };
    return names[status];
}

const char *symbol_quality_name(enum symbol_quality quality)
{
    static const char *const names[SYMBOL_QUALITY_COUNT] = {
        [QUALITY_NONE] = "no_symbol",    [QUALITY_EXPORT] = "export", [QUALITY_PUBLIC] = "public",
        [QUALITY_FUNCTION] = "function", [QUALITY_LINES] = "lines",
    };
    return names[quality];
}
