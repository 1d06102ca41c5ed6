#include "symd/excuses.h"

#define DETAIL_LIMIT (2 * KIB)

void excuses_deinit(struct excuses *excuses)
{
    buffer_deinit(&excuses->problems);
    buffer_deinit(&excuses->misses);
}

static int closeness(enum symbol_status status)
{
    static const int ranks[SYMBOL_STATUS_COUNT] = {
        [SYMBOLS_MISMATCHED] = 1, [SYMBOLS_UNREACHABLE] = 2, [SYMBOLS_DENIED] = 3,
        [SYMBOLS_MALFORMED] = 4,  [SYMBOLS_UNSUPPORTED] = 5, [SYMBOLS_OVER_LIMIT] = 6,
    };
    return ranks[status];
}

// Takes `text` over.
static void add_to_list(struct buffer *list, const char *separator, char *text)
{
    if (list->size < DETAIL_LIMIT)
        buffer_printf(list, "%s%s", list->size > 0 ? separator : "", text);
    free(text);
}

void excuses_add(struct excuses *excuses, const char *place, enum symbol_status status,
                 const char *reason)
{
    if (closeness(status) > closeness(excuses->status))
        excuses->status = status;
    if (status != SYMBOLS_NOT_FOUND)
        add_to_list(&excuses->problems, "; ", memory_printf("%s: %s", place, reason));
    else
        add_to_list(&excuses->misses, ", ",
                    reason ? memory_printf("%s (%s)", place, reason) : memory_copy_text(place));
}

void excuses_sum_up(struct excuses *excuses, const char *otherwise)
{
    if (excuses->misses.size > 0)
        add_to_list(&excuses->problems, "; ",
                    memory_printf("not found in %s", buffer_text(&excuses->misses)));
    else if (excuses->problems.size == 0)
        buffer_add_text(&excuses->problems, otherwise);
    excuses->misses.size = 0;
}
