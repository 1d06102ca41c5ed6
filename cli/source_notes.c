#include "cli/source_notes.h"

static struct source_tally *tally_of(source_tallies *tallies, const char *source,
                                     struct arena *arena)
{
    VECTOR_FOR (tally, tallies) {
        if (strcmp(tally->source, source) == 0)
            return tally;
    }
    VECTOR_PUSH(tallies, (struct source_tally){.source = arena_text(arena, bytes_of(source))});
    return &tallies->items[tallies->count - 1];
}

static const char *note_on(const struct source_tally *tally, struct arena *arena)
{
    enum symbol_status usual = SYMBOLS_NOT_FOUND;
    for (enum symbol_status status = 0; status < SYMBOL_STATUS_COUNT; status++)
        usual = tally->by_status[status] > tally->by_status[usual] ? status : usual;
    AUTO_FREE char *what = tally->asked == 1
                               ? memory_copy_text("did not find the one module")
                               : memory_printf("found none of the %zu modules", tally->asked);
    return arena_printf(arena, "%s %s asked of it (%s). 'symd doctor' checks the symbol path.",
                        tally->source, what, symbol_status_name(usual));
}

void source_tallies_add(source_tallies *tallies, const struct symd_symbols *symbols,
                        struct arena *arena)
{
    for (size_t i = 0; i < symbols->visit_count; i++) {
        struct source_tally *tally = tally_of(tallies, symbols->visits[i].source, arena);
        tally->asked++;
        tally->by_status[symbols->visits[i].status]++;
    }
}

const char *const *source_tallies_notes(const source_tallies *tallies, struct arena *arena)
{
    const char **notes = ARENA_ARRAY(arena, const char *, tallies->count + 1);
    size_t count = 0;
    VECTOR_FOR (tally, tallies) {
        if (tally->by_status[SYMBOLS_FOUND] == 0)
            notes[count++] = note_on(tally, arena);
    }
    return notes;
}

const char *const *source_notes_of(const struct symd_result *result, struct arena *arena)
{
    AUTO_VECTOR source_tallies tallies = {0};
    const struct symd_symbols *symbols;
    for (size_t nth = 0; result && (symbols = symd_result_symbols(result, nth)); nth++)
        source_tallies_add(&tallies, symbols, arena);
    return source_tallies_notes(&tallies, arena);
}
