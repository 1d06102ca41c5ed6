#include "index/index.h"

#include "base/memory.h"
#include "index/format.h"

// Look-ups advance together in groups, so that their cache misses overlap.
#define GROUP_SIZE 64

struct index {
    struct index_header header;
    struct debug_id id;
    const uint8_t *sections[SECTION_COUNT];
};

/** The `count` items from `first`, one of which is the answer. */
struct search {
    uint32_t first, count;
};

static size_t count_of(const struct index *index, enum index_section section)
{
    return index->header.sections[section].count;
}

static const uint8_t *item_at(const struct index *index, enum index_section section, size_t nth)
{
    return index->sections[section] + nth * index_item_size(section);
}

static bool header_is_sound(const struct index_header *header, size_t size)
{
    for (enum index_section section = 0; section < SECTION_COUNT; section++) {
        struct index_extent extent = header->sections[section];
        if (extent.offset > size || extent.count > UINT32_MAX ||
            extent.count * index_item_size(section) > size - extent.offset)
            return false;
    }
    return header->file_size == size && header->quality < SYMBOL_QUALITY_COUNT &&
           header->bucket_shift < 64 && header->id_text[sizeof(header->id_text) - 1] == '\0';
}

enum status index_open(struct bytes bytes, struct error *err, struct index **index)
{
    struct index_header header;
    if (bytes.size < sizeof(header) || memcmp(bytes.data, INDEX_MAGIC, sizeof(header.magic)) != 0)
        return FAIL(err, STATUS_MALFORMED, "not a symd index");
    memcpy(&header, bytes.data, sizeof(header));
    if (header.version != INDEX_VERSION)
        return FAIL(err, STATUS_UNSUPPORTED, "the index has version %u, not %u", header.version,
                    INDEX_VERSION);

    struct debug_id id = {0};
    if (!header_is_sound(&header, bytes.size) ||
        (header.id_kind != DEBUG_ID_NONE && !debug_id_parse(bytes_of(header.id_text), &id)))
        return FAIL(err, STATUS_MALFORMED, "the index is damaged or cut short");

    *index = NEW(struct index);
    header.symbol_file[NAME_MAX] = '\0';
    **index = (struct index){.header = header, .id = id};
    for (enum index_section section = 0; section < SECTION_COUNT; section++)
        (*index)->sections[section] = bytes.data + header.sections[section].offset;
    return STATUS_OK;
}

void index_close(struct index **index)
{
    free(*index);
    *index = NULL;
}

const char *index_symbol_file(const struct index *index)
{
    return index->header.symbol_file;
}

const struct debug_id *index_debug_id(const struct index *index)
{
    return &index->id;
}

const struct code_layout *index_code_layout(const struct index *index)
{
    return &index->header.code;
}

enum symbol_quality index_quality(const struct index *index)
{
    return index->header.quality;
}

static struct search spans_near(const struct index *index, uint64_t address)
{
    uint64_t bucket = (address - index->header.base) >> index->header.bucket_shift;
    size_t bucket_count = count_of(index, SECTION_BUCKETS);
    if (bucket_count == 0 || bucket >= bucket_count - 1)
        return (struct search){0};
    uint32_t first = load_u32(item_at(index, SECTION_BUCKETS, bucket));
    uint32_t last = load_u32(item_at(index, SECTION_BUCKETS, bucket + 1));
    if (first > last || last >= count_of(index, SECTION_SPANS))
        return (struct search){0};
    return (struct search){first, last - first + 1};
}

/**
 * Narrows each search to its last item whose key is not above the wanted one, or else its first.
 * Spans and rows both start with their key.
 */
static inline __attribute__((always_inline)) void narrow(const struct index *index,
                                                         enum index_section section,
                                                         const uint64_t *keys, size_t count,
                                                         struct search *searches)
{
    uint8_t open[GROUP_SIZE];
    size_t open_count = 0;
    for (size_t i = 0; i < count; i++) {
        __builtin_prefetch(item_at(index, section, searches[i].first + searches[i].count / 2));
        open[open_count] = (uint8_t)i;
        open_count += searches[i].count > 1;
    }
    while (open_count > 0) {
        size_t still_open = 0;
        for (size_t n = 0; n < open_count; n++) {
            uint8_t i = open[n];
            struct search search = searches[i];
            uint32_t half = search.count / 2;
            const uint8_t *item = item_at(index, section, search.first + half);
            uint64_t key = section == SECTION_SPANS ? load_u64(item) : load_u32(item);
            search.first += half & -(uint32_t)(key <= keys[i]);
            search.count -= half;
            __builtin_prefetch(item_at(index, section, search.first + search.count / 2));
            searches[i] = search;
            open[still_open] = i;
            still_open += search.count > 1;
        }
        open_count = still_open;
    }
}

/** Fills in what the span knows of `address`, and returns its rows if it holds the address. */
static struct search enter_span(const struct index *index, uint32_t nth, uint64_t address,
                                struct index_hit *hit, uint64_t *row_key)
{
    struct index_span span;
    memcpy(&span, item_at(index, SECTION_SPANS, nth), sizeof(span));
    uint64_t distance = address - span.start;
    if (distance >= span.size || span.row_count == 0 || span.quality >= SYMBOL_QUALITY_COUNT ||
        (uint64_t)span.first_row + span.row_count > count_of(index, SECTION_ROWS))
        return (struct search){0};
    hit->quality = span.quality;
    hit->offset = span.entry_offset + (uint32_t)distance;
    hit->aliases = span.aliases;
    *row_key = span.row_offset + distance;
    return (struct search){span.first_row, span.row_count};
}

static void look_up_group(const struct index *index, const uint64_t *addresses, size_t count,
                          struct index_hit *hits)
{
    struct search searches[GROUP_SIZE];
    uint64_t row_keys[GROUP_SIZE];
    for (size_t i = 0; i < count; i++)
        searches[i] = spans_near(index, addresses[i]);
    narrow(index, SECTION_SPANS, addresses, count, searches);

    for (size_t i = 0; i < count; i++) {
        hits[i] = (struct index_hit){0};
        if (searches[i].count > 0)
            searches[i] =
                enter_span(index, searches[i].first, addresses[i], &hits[i], &row_keys[i]);
    }
    narrow(index, SECTION_ROWS, row_keys, count, searches);

    for (size_t i = 0; i < count; i++) {
        if (searches[i].count == 0)
            continue;
        struct index_row row;
        memcpy(&row, item_at(index, SECTION_ROWS, searches[i].first), sizeof(row));
        hits[i].scope = row.scope;
        hits[i].file = row.file;
        hits[i].line = row.line;
        if (row.line != 0)
            hits[i].quality = QUALITY_LINES;
    }
}

void index_lookup(const struct index *index, const uint64_t *addresses, size_t count,
                  struct index_hit *hits)
{
    for (size_t at = 0; at < count; at += GROUP_SIZE)
        look_up_group(index, addresses + at, MIN(count - at, GROUP_SIZE), hits + at);
}

struct index_scope index_scope(const struct index *index, uint32_t scope)
{
    struct index_scope found = {0};
    if (scope != 0 && scope <= count_of(index, SECTION_SCOPES))
        memcpy(&found, item_at(index, SECTION_SCOPES, scope - 1), sizeof(found));
    if (found.caller >= scope)
        return (struct index_scope){0};
    return found;
}

void index_prefetch_scope(const struct index *index, uint32_t scope)
{
    // Callers lie just before their calls, four to a cache line.
    for (uint32_t back = 1; back <= 9 && scope - back < count_of(index, SECTION_SCOPES); back += 4)
        __builtin_prefetch(item_at(index, SECTION_SCOPES, scope - back));
}

struct bytes index_string(const struct index *index, uint32_t string)
{
    if (string == 0 || string >= count_of(index, SECTION_STRINGS))
        return bytes_of("");
    uint32_t start = load_u32(item_at(index, SECTION_STRINGS, string - 1));
    uint32_t end = load_u32(item_at(index, SECTION_STRINGS, string));
    if (start >= end || end > count_of(index, SECTION_TEXT) ||
        *item_at(index, SECTION_TEXT, end - 1) != '\0')
        return bytes_of("");
    return (struct bytes){item_at(index, SECTION_TEXT, start), end - start - 1};
}

uint32_t index_alias(const struct index *index, uint32_t aliases, uint32_t nth)
{
    uint64_t at = (uint64_t)aliases + nth;
    if (aliases == 0 || at >= count_of(index, SECTION_ALIASES) ||
        nth >= load_u32(item_at(index, SECTION_ALIASES, aliases - 1)))
        return 0;
    return load_u32(item_at(index, SECTION_ALIASES, at));
}
