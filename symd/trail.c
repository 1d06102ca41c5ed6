#include "symd/trail.h"

#define DETAIL_LIMIT (2 * KIB)

void trail_deinit(struct trail *trail)
{
    buffer_deinit(&trail->problems);
    buffer_deinit(&trail->misses);
    VECTOR_FREE(&trail->visits);
}

static int closeness(enum symbol_status status)
{
    static const int ranks[SYMBOL_STATUS_COUNT] = {
        [SYMBOLS_MISMATCHED] = 1, [SYMBOLS_UNREACHABLE] = 2, [SYMBOLS_DENIED] = 3,
        [SYMBOLS_MALFORMED] = 4,  [SYMBOLS_UNSUPPORTED] = 5, [SYMBOLS_OVER_LIMIT] = 6,
        [SYMBOLS_FOUND] = 7,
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

void trail_add_excuse(struct trail *trail, const char *place, enum symbol_status status,
                      const char *reason)
{
    if (closeness(status) > closeness(trail->status))
        trail->status = status;
    if (status != SYMBOLS_NOT_FOUND)
        add_to_list(&trail->problems, "; ", memory_printf("%s: %s", place, reason));
    else
        add_to_list(&trail->misses, ", ",
                    reason ? memory_printf("%s (%s)", place, reason) : memory_copy_text(place));
}

static struct visit *visit_to(const struct trail *trail, const struct source *source)
{
    VECTOR_FOR (visit, &trail->visits) {
        if (visit->source == source)
            return visit;
    }
    return NULL;
}

void trail_add_visit(struct trail *trail, struct visit visit)
{
    struct visit *earlier = visit_to(trail, visit.source);
    if (!earlier)
        VECTOR_PUSH(&trail->visits, visit);
    else if (closeness(visit.status) > closeness(earlier->status))
        *earlier = visit;
}

bool trail_has_fault(const struct trail *trail, const struct source *source)
{
    const struct visit *visit = visit_to(trail, source);
    return visit && (visit->status == SYMBOLS_UNREACHABLE || visit->status == SYMBOLS_DENIED);
}

void trail_sum_up(struct trail *trail, const char *otherwise)
{
    if (trail->misses.size > 0)
        add_to_list(&trail->problems, "; ",
                    memory_printf("not found in %s", buffer_text(&trail->misses)));
    else if (trail->problems.size == 0)
        buffer_add_text(&trail->problems, otherwise);
    trail->misses.size = 0;
}
