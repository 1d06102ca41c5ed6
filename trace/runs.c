#include "trace/runs.h"

#include "base/deadline.h"
#include "base/search.h"

// 48 KiB pages, at most 12 MiB a table.
#define RUN_PAGE_SHIFT 11
#define RUN_PAGES 256

#define LONGEST_BRIEF_RUN (50 * MILLISECOND)

void runs_init(struct runs *runs)
{
    *runs = (struct runs){0};
    for (size_t i = 0; i < RUN_CLASS_COUNT; i++)
        spill_init(&runs->tables[i], sizeof(struct run), RUN_PAGE_SHIFT, RUN_PAGES);
}

void runs_deinit(struct runs *runs)
{
    for (size_t i = 0; i < RUN_CLASS_COUNT && runs->tables[i].pages; i++)
        spill_deinit(&runs->tables[i]);
}

enum status runs_check(const struct runs *runs, struct error *err)
{
    for (size_t i = 0; i < RUN_CLASS_COUNT; i++)
        TRY(spill_check(&runs->tables[i], err));
    return STATUS_OK;
}

static const struct run *run_at(struct spill *table, uint64_t place)
{
    return spill_read(table, place);
}

static void add_to(struct runs *runs, enum run_class which, struct run run)
{
    runs->longest[which] = MAX(runs->longest[which], span_length(run.span));
    *(struct run *)spill_append(&runs->tables[which]) = run;
}

void runs_add(struct runs *runs, struct run run)
{
    add_to(runs, span_length(run.span) > LONGEST_BRIEF_RUN ? RUNS_LENGTHY : RUNS_BRIEF, run);
}

void runs_add_last(struct runs *runs, struct run run)
{
    add_to(runs, RUNS_LAST, run);
}

// Moves on, from `place`, to a run that is wanted.
static void seek(struct run_search *search, enum run_class which, uint64_t place)
{
    struct spill *table = &search->runs->tables[which];
    search->due[which].thread = 0;
    for (; place < table->count; place++) {
        const struct run *run = run_at(table, place);
        if (run->span.to - search->runs->longest[which] >= search->span.to)
            return;
        if (run->span.from < search->span.to &&
            (search->thread == 0 || run->thread == search->thread)) {
            search->due[which] = *run;
            search->places[which] = place;
            return;
        }
    }
}

struct run_search runs_search(struct runs *runs, struct span span, uint32_t thread)
{
    struct run_search search = {
        .runs = runs, .span = {span.from, MAX(span.to, span.from + 1)}, .thread = thread};
    for (enum run_class which = 0; which < RUN_CLASS_COUNT; which++) {
        struct spill *table = &runs->tables[which];
        seek(&search, which,
             SEARCH_FIRST(at, table->count, run_at(table, at)->span.to > span.from));
    }
    return search;
}

bool runs_next(struct run_search *search, struct run *run)
{
    const struct run *first = NULL;
    for (const struct run *due = search->due; due < search->due + RUN_CLASS_COUNT; due++) {
        if (due->thread != 0 && (!first || due->span.to < first->span.to))
            first = due;
    }
    if (!first)
        return false;
    *run = *first;
    enum run_class which = (enum run_class)(first - search->due);
    seek(search, which, search->places[which] + 1);
    return true;
}

bool runs_previous(struct runs *runs, struct run_rewind *rewind, struct run *run)
{
    uint64_t *chosen = NULL;
    for (size_t i = 0; i < RUN_CLASS_COUNT; i++) {
        struct spill *table = &runs->tables[i];
        if (rewind->given[i] == table->count)
            continue;
        const struct run *last = run_at(table, table->count - rewind->given[i] - 1);
        if (!chosen || last->span.to > run->span.to) {
            *run = *last;
            chosen = &rewind->given[i];
        }
    }
    if (chosen)
        ++*chosen;
    return chosen != NULL;
}
