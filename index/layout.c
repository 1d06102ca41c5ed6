// Decides which piece answers for each address. This is the only work that spans all units.
#include "base/map.h"
#include "base/search.h"
#include "index/draft.h"

/** A piece that has started, and may show again when the ones that start inside it end. */
struct open_piece {
    const struct draft_piece *piece;
    uint32_t aliases;
};

struct overlay {
    const struct index_builder *builder;
    struct draft_layout *layout;
    VECTOR(struct open_piece) open;
    VECTOR(uint64_t) entries; // Of each span's function.
    uint64_t done;
};

/** An address below the entry, or too far above it, counts from the start of its span. */
static uint32_t offset_from(uint64_t entry, const struct index_span *span)
{
    bool fits = entry <= span->start && span->start - entry <= UINT32_MAX - span->size;
    return fits ? (uint32_t)(span->start - entry) : 0;
}

static void add_span(struct overlay *overlay, struct open_piece open, uint64_t end)
{
    const struct draft_piece *piece = open.piece;
    const struct draft_unit *unit = &overlay->builder->units.items[piece->unit];
    struct index_span span = {
        .start = overlay->done,
        .size = (uint32_t)(end - overlay->done),
        .row_offset = (uint32_t)(overlay->done - piece->start),
        .first_row = (uint32_t)unit->before.rows + piece->first_row,
        .row_count = piece->row_count,
        .aliases = open.aliases,
        .quality = piece->quality,
    };
    span.entry_offset = offset_from(piece->entry, &span);
    VECTOR_PUSH(&overlay->layout->spans, span);
    if (overlay->builder->has_moves)
        VECTOR_PUSH(&overlay->entries, piece->entry);
    overlay->done = end;
}

static void advance_to(struct overlay *overlay, uint64_t address)
{
    while (overlay->open.count > 0 && overlay->done < address) {
        struct open_piece top = overlay->open.items[overlay->open.count - 1];
        uint64_t end = top.piece->start + top.piece->size;
        if (end > overlay->done)
            add_span(overlay, top, MIN(end, address));
        if (end <= address)
            overlay->open.count--;
    }
    overlay->done = address;
}

/** Lists the names of the pieces after the first, each once. */
static uint32_t add_aliases(struct overlay *overlay, const struct draft_piece *pieces, size_t count)
{
    if (count == 1)
        return 0;
    struct draft_layout *layout = overlay->layout;
    SCOPED(map_deinit) struct map seen = {0};
    VECTOR_PUSH(&layout->aliases, 0);
    size_t first = layout->aliases.count;
    for (uint32_t i = 0; i < count; i++) {
        const struct draft_unit *unit = &overlay->builder->units.items[pieces[i].unit];
        uint32_t name = unit->string_numbers[pieces[i].name];
        if (map_get_or_put(&seen, name, i + 1) == i + 1 && i > 0)
            VECTOR_PUSH(&layout->aliases, name);
    }
    if (layout->aliases.count == first) {
        layout->aliases.count--;
        return 0;
    }
    layout->aliases.items[first - 1] = (uint32_t)(layout->aliases.count - first);
    return (uint32_t)first;
}

static void overlay_pieces(struct overlay *overlay)
{
    const struct draft_piece *pieces = overlay->builder->pieces.items;
    size_t count = overlay->builder->pieces.count;
    VECTOR_RESERVE(&overlay->layout->spans, count);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && pieces[end].start == pieces[first].start)
            end++;
        advance_to(overlay, pieces[first].start);
        // The winner goes on top. A longer piece under it answers for the rest.
        for (size_t i = end - 1; i > first; i--)
            VECTOR_PUSH(&overlay->open, (struct open_piece){&pieces[i], 0});
        uint32_t aliases = add_aliases(overlay, &pieces[first], end - first);
        VECTOR_PUSH(&overlay->open, (struct open_piece){&pieces[first], aliases});
    }
    advance_to(overlay, UINT64_MAX);
}

/** Replaces the spans by their parts in the final image. */
static void apply_moves(struct overlay *overlay)
{
    struct draft_layout *layout = overlay->layout;
    AUTO_FREE struct index_span *old = layout->spans.items;
    size_t old_count = layout->spans.count;
    layout->spans = (__typeof__(layout->spans)){0};

    AUTO_VECTOR VECTOR(uint64_t) old_entries = {0}; // Of each new span's function.
    SCOPED(map_deinit) struct map span_at_entry = {0};
    VECTOR_FOR (move, &overlay->builder->moves) {
        uint64_t move_end = move->from + move->size;
        size_t at = SEARCH_FIRST(i, old_count, old[i].start + old[i].size > move->from);
        for (; at < old_count && old[at].start < move_end; at++) {
            struct index_span span = old[at];
            uint64_t start = MAX(span.start, move->from);
            span.size = (uint32_t)(MIN(span.start + span.size, move_end) - start);
            span.row_offset += (uint32_t)(start - span.start);
            span.start = move->to + (start - move->from);
            VECTOR_PUSH(&layout->spans, span);
            VECTOR_PUSH(&old_entries, overlay->entries.items[at]);
            // Padding after a move seems to hold what followed it, so a move's own start wins.
            if (start == overlay->entries.items[at] && start == move->from)
                map_put(&span_at_entry, start, (uint32_t)layout->spans.count);
            else if (start == overlay->entries.items[at])
                map_get_or_put(&span_at_entry, start, (uint32_t)layout->spans.count);
        }
    }
    for (size_t i = 0; i < layout->spans.count; i++) {
        struct index_span *span = &layout->spans.items[i];
        uint32_t entry = map_get(&span_at_entry, old_entries.items[i]);
        span->entry_offset = entry ? offset_from(layout->spans.items[entry - 1].start, span) : 0;
    }
}

/** Makes between one and two buckets for each span. */
static void fill_buckets(struct draft_layout *layout)
{
    const struct index_span *spans = layout->spans.items;
    size_t count = layout->spans.count;
    if (count == 0)
        return;
    layout->base = spans[0].start;
    uint64_t last = spans[count - 1].start + spans[count - 1].size - 1 - layout->base;
    while (last >> layout->bucket_shift >= 2 * count)
        layout->bucket_shift++;

    size_t span = 0;
    for (uint64_t bucket = 0; bucket <= last >> layout->bucket_shift; bucket++) {
        uint64_t start = layout->base + (bucket << layout->bucket_shift);
        while (span + 1 < count && spans[span + 1].start <= start)
            span++;
        VECTOR_PUSH(&layout->buckets, (uint32_t)span);
    }
    VECTOR_PUSH(&layout->buckets, (uint32_t)count - 1);
}

void draft_layout_init(struct draft_layout *layout, const struct index_builder *builder)
{
    *layout = (struct draft_layout){0};
    struct overlay overlay = {.builder = builder, .layout = layout};
    overlay_pieces(&overlay);
    if (builder->has_moves)
        apply_moves(&overlay);
    fill_buckets(layout);
    VECTOR_FREE(&overlay.open);
    VECTOR_FREE(&overlay.entries);
}

void draft_layout_deinit(struct draft_layout *layout)
{
    VECTOR_FREE(&layout->spans);
    VECTOR_FREE(&layout->aliases);
    VECTOR_FREE(&layout->buckets);
}
