#include "report/findings.h"

#include "report/sections.h"

#include <stdarg.h>
#include <stdio.h>

#define LONGEST_SENTENCE (2 * KIB)

void findings_deinit(struct findings *findings)
{
    arena_deinit(&findings->arena);
    VECTOR_FREE(&findings->list);
}

void findings_add(struct findings *findings, const char *kind, struct span span, int64_t cost,
                  const char *format, ...)
{
    char text[LONGEST_SENTENCE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    VECTOR_PUSH(
        &findings->list,
        (struct finding_sentence){kind, arena_text(&findings->arena, bytes_of(text)), span, cost});
}

static int costliest_first(const void *left_item, const void *right_item)
{
    const struct finding_sentence *left = left_item, *right = right_item;
    return COMPARE(right->cost, left->cost) ?: COMPARE(left->span.from, right->span.from) ?: strcmp(left->text, right->text);
}

void findings_collect(const struct report *report, struct findings *findings)
{
    for (const struct report_section *const *section = report_sections(report); *section;
         section++) {
        if ((*section)->find)
            (*section)->find(report, findings);
    }
    VECTOR_SORT(&findings->list, costliest_first);
}
