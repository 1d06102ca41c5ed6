#include "report/findings.h"

#include "report/sections.h"

#include <stdarg.h>
#include <stdio.h>

#define LONGEST_SENTENCE (2 * KIB)

void findings_deinit(struct findings *findings)
{
    arena_deinit(&findings->arena);
    VECTOR_FREE(&findings->list);
    VECTOR_FREE(&findings->covers);
}

void findings_add(struct findings *findings, const char *kind, struct span span, int64_t cost,
                  const char *format, ...)
{
    char text[LONGEST_SENTENCE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);
    VECTOR_PUSH(&findings->list,
                (struct finding_sentence){kind, arena_text(&findings->arena, bytes_of(text)), span,
                                          cost, 0});
}

void findings_set_thread(struct findings *findings, uint32_t thread)
{
    findings->list.items[findings->list.count - 1].thread = thread;
}

void findings_cover(struct findings *findings, struct finding_cover cover)
{
    VECTOR_PUSH(&findings->covers, cover);
}

static bool is_covered(const struct findings *findings, const struct finding_sentence *finding)
{
    int64_t covered = 0;
    VECTOR_FOR (cover, &findings->covers) {
        if (cover->thread == finding->thread && strcmp(cover->kind, finding->kind) == 0)
            covered += span_length(span_overlap(cover->span, finding->span));
    }
    return covered > span_length(finding->span) / 2;
}

static void drop_covered(struct findings *findings)
{
    size_t kept = 0;
    VECTOR_FOR (finding, &findings->list) {
        if (!is_covered(findings, finding))
            findings->list.items[kept++] = *finding;
    }
    findings->list.count = kept;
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
    drop_covered(findings);
    VECTOR_SORT(&findings->list, costliest_first);
}
