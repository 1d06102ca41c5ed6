// Turns symbols without sizes into functions, where no better record holds the code.
#include "base/parallel.h"
#include "index/draft.h"

#define SYMBOLS_PER_UNIT 1024

struct sized_symbol {
    const struct index_symbol *symbol;
    uint32_t size;
};

struct naming {
    VECTOR(struct sized_symbol) symbols;
    enum symbol_quality quality;
    enum demangle_style style;
};

/** Walks the builder's pieces beside the symbols. */
struct sweep {
    const struct draft_piece *pieces;
    size_t count, next;
    uint64_t covered_to; // The highest end of the pieces before `next`.
};

/** How far the `count` symbols at one address reach, given that they stop at `limit`. */
static uint64_t reach_of(struct sweep *sweep, uint64_t address, size_t count, uint64_t limit)
{
    size_t functions_here = 0;
    uint32_t smallest = UINT32_MAX;
    for (; sweep->next < sweep->count && sweep->pieces[sweep->next].start <= address;
         sweep->next++) {
        const struct draft_piece *piece = &sweep->pieces[sweep->next];
        sweep->covered_to = MAX(sweep->covered_to, piece->start + piece->size);
        if (piece->start == address) {
            functions_here++;
            smallest = MIN(smallest, piece->size);
        }
    }
    // More symbols than functions show that code was folded, so they are kept as aliases.
    if (functions_here > 0)
        return count > functions_here ? smallest : 0;
    if (address < sweep->covered_to)
        return 0;
    if (sweep->next < sweep->count)
        limit = MIN(limit, sweep->pieces[sweep->next].start);
    return limit - address;
}

static enum status name_symbols(void *context, size_t nth, __attribute__((unused)) unsigned thread,
                                struct index_unit *unit, __attribute__((unused)) struct error *err)
{
    const struct naming *naming = context;
    SCOPED(buffer_deinit) struct buffer name = {0};
    size_t end = MIN((nth + 1) * SYMBOLS_PER_UNIT, naming->symbols.count);
    for (size_t i = nth * SYMBOLS_PER_UNIT; i < end; i++) {
        const struct sized_symbol *sized = &naming->symbols.items[i];
        name.size = 0;
        if (!demangle_function(sized->symbol->name, naming->style, &name))
            continue;
        index_unit_begin_function(unit,
                                  (struct index_function){
                                      .name = index_unit_add_string(unit, buffer_bytes(&name)),
                                      .entry = sized->symbol->entry,
                                      .quality = naming->quality,
                                  });
        index_unit_add_piece(unit, sized->symbol->address, sized->size);
        index_unit_end_function(unit);
    }
    return STATUS_OK;
}

void index_builder_add_symbols(struct index_builder *builder, const struct index_symbol *symbols,
                               size_t count, enum symbol_quality quality, enum demangle_style style)
{
    struct naming naming = {.quality = quality, .style = style};
    struct sweep sweep = {.pieces = builder->pieces.items, .count = builder->pieces.count};
    for (size_t first = 0, end = 0; first < count; first = end) {
        uint64_t address = symbols[first].address;
        while (end < count && symbols[end].address == address)
            end++;
        uint64_t limit = end < count ? symbols[end].address : UINT64_MAX;
        uint64_t reach = reach_of(&sweep, address, end - first, limit);
        for (size_t i = first; i < end && reach > 0; i++)
            VECTOR_PUSH(
                &naming.symbols,
                (struct sized_symbol){&symbols[i], (uint32_t)MIN(reach, symbols[i].max_size)});
    }
    struct error unused;
    size_t unit_count = howmany(naming.symbols.count, SYMBOLS_PER_UNIT);
    if (index_builder_add_units(builder, unit_count, name_symbols, &naming, &unused) != STATUS_OK)
        abort(); // Naming cannot fail.
    VECTOR_FREE(&naming.symbols);
}
