#include "trace/perf/header.h"

#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"

#define PIPE_HEADER_SIZE 16
#define FILE_HEADER_SIZE 104
#define SECTION_SIZE 16
#define SECTION_LIMIT (64 * MIB)
#define MISC_HAS_BUILD_ID_SIZE (1U << 15)
#define UPDATE_OF_NAME 2

enum feature {
    FEATURE_BUILD_ID = 2,
    FEATURE_HOSTNAME = 3,
    FEATURE_OS_RELEASE = 4,
    FEATURE_CPU_COUNT = 7,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_FOLDER = 24,
};

struct section {
    uint64_t offset, size;
};

void perf_header_deinit(struct perf_header *header)
{
    perf_events_deinit(&header->events);
    pool_deinit(&header->paths);
    VECTOR_FREE(&header->builds);
    arena_deinit(&header->arena);
}

static struct section take_section(struct cursor *c)
{
    uint64_t offset = cursor_u64(c);
    return (struct section){offset, cursor_u64(c)};
}

static enum status load(const struct trace_file *file, struct section section, struct error *err,
                        struct buffer *contents)
{
    if (section.offset > file->size || section.size > file->size - section.offset ||
        section.size > SECTION_LIMIT)
        return FAIL(err, STATUS_MALFORMED, "%s: its perf.data header is damaged or cut short",
                    file->name);
    contents->size = 0;
    TRY(file_read_at(file->fd, buffer_reserve(contents, section.size), section.size, section.offset,
                     err));
    contents->size = section.size;
    return STATUS_OK;
}

// NULL if there is none.
static const char *keep_text(struct perf_header *header, struct bytes padded)
{
    struct cursor c = cursor_over(padded);
    SCOPED(buffer_deinit) struct buffer clean = {0};
    text_add_clean(&clean, cursor_string(&c));
    return clean.size > 0 ? arena_text(&header->arena, buffer_bytes(&clean)) : NULL;
}

static const char *take_text(struct perf_header *header, struct cursor *c)
{
    return keep_text(header, cursor_bytes(c, cursor_u32(c)));
}

static bool add_build(struct perf_header *header, uint16_t misc, struct bytes body)
{
    struct cursor c = cursor_over(body);
    cursor_skip(&c, sizeof(uint32_t));
    struct bytes id = cursor_bytes(&c, PERF_BUILD_ID_SIZE);
    uint8_t size = (uint8_t)cursor_u32(&c);
    struct bytes name = cursor_string(&c);
    bool has_size = misc & MISC_HAS_BUILD_ID_SIZE;
    if (c.overrun || (has_size && size > id.size))
        return false;
    id.size = has_size ? size : id.size;
    // Older versions fill a short id up with zeros.
    while (!has_size && id.size > 0 && load_u32(id.data + id.size - sizeof(uint32_t)) == 0)
        id.size -= sizeof(uint32_t);
    unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    if (id.size == 0 || mode == PERF_RECORD_MISC_GUEST_KERNEL ||
        mode == PERF_RECORD_MISC_GUEST_USER)
        return true;

    uint32_t path = pool_intern(&header->paths, name);
    VECTOR_PAD_TO(&header->builds, (size_t)path + 1);
    struct perf_listed_build *build = &header->builds.items[path];
    struct debug_id listed = debug_id_from_build_id(id);
    build->is_ambiguous |= build->id.kind != DEBUG_ID_NONE && !debug_id_equal(&build->id, &listed);
    build->id = listed;
    return true;
}

struct perf_listed_build perf_header_build(const struct perf_header *header, uint32_t path)
{
    return path < header->builds.count ? header->builds.items[path] : (struct perf_listed_build){0};
}

static void take_builds(struct perf_header *header, struct cursor *c)
{
    while (cursor_left(c) > 0) {
        cursor_skip(c, sizeof(uint32_t));
        uint16_t misc = cursor_u16(c);
        uint64_t size = cursor_u16(c);
        if (!add_build(header, misc, cursor_bytes(c, size - sizeof(struct perf_event_header))))
            cursor_fail(c);
    }
}

static void take_event_names(struct perf_header *header, struct cursor *c)
{
    uint32_t count = cursor_u32(c), attr_size = cursor_u32(c);
    for (size_t i = 0; count == header->events.all.count && i < count; i++) {
        cursor_skip(c, attr_size);
        uint32_t id_count = cursor_u32(c);
        header->events.all.items[i].name = take_text(header, c);
        cursor_skip(c, id_count * sizeof(uint64_t));
    }
}

static bool add_feature(struct perf_header *header, uint64_t feature, struct bytes contents)
{
    struct cursor c = cursor_over(contents);
    if (feature == FEATURE_BUILD_ID)
        take_builds(header, &c);
    else if (feature == FEATURE_HOSTNAME)
        header->host = take_text(header, &c);
    else if (feature == FEATURE_OS_RELEASE)
        header->release = take_text(header, &c);
    else if (feature == FEATURE_CPU_COUNT && cursor_skip(&c, sizeof(uint32_t)))
        header->cpus = cursor_u32(&c); // Those online follow those that exist.
    else if (feature == FEATURE_EVENT_NAMES)
        take_event_names(header, &c);
    return !c.overrun;
}

// Each feature that is there has an entry in a table after the data.
static bool read_features(const struct trace_file *file, uint64_t features,
                          struct perf_header *header)
{
    SCOPED(buffer_deinit) struct buffer table = {0}, contents = {0};
    struct error ignored;
    struct section place = {header->data_end,
                            SECTION_SIZE * (uint64_t)__builtin_popcountll(features)};
    if (load(file, place, &ignored, &table) != STATUS_OK)
        return false;
    struct cursor c = cursor_over(buffer_bytes(&table));
    for (unsigned feature = 0; feature <= FEATURE_EVENT_NAMES; feature++) {
        if (!(features >> feature & 1))
            continue;
        place = take_section(&c);
        if (feature >= FEATURE_BUILD_ID && (load(file, place, &ignored, &contents) != STATUS_OK ||
                                            !add_feature(header, feature, buffer_bytes(&contents))))
            return false;
    }
    return true;
}

static enum status read_events(const struct trace_file *file, struct section place,
                               uint64_t entry_size, struct error *err, struct perf_events *events)
{
    SCOPED(buffer_deinit) struct buffer entries = {0}, ids = {0};
    TRY(load(file, place, err, &entries));
    uint64_t ids_left = MIN(file->size, SECTION_LIMIT);
    for (struct cursor c = cursor_over(buffer_bytes(&entries)); cursor_left(&c) > 0;) {
        struct bytes attr = cursor_bytes(&c, entry_size - SECTION_SIZE);
        TRY(load(file, take_section(&c), err, &ids));
        if (c.overrun || ids.size > ids_left || !perf_events_add(events, attr, buffer_bytes(&ids)))
            return FAIL(err, STATUS_MALFORMED, "%s: its list of events is damaged", file->name);
        ids_left -= ids.size;
    }
    return STATUS_OK;
}

enum status perf_header_read(const struct trace_file *file, struct error *err,
                             struct perf_header *header)
{
    SCOPED(buffer_deinit) struct buffer start = {0};
    TRY(load(file, (struct section){0, PIPE_HEADER_SIZE}, err, &start));
    if (!bytes_start_with(buffer_bytes(&start), bytes_of("PERFILE2")))
        return FAIL(err, STATUS_UNSUPPORTED,
                    "%s was recorded %s, which symd does not read; give it the output of 'perf "
                    "script' instead",
                    file->name,
                    start.data[0] == 'P' ? "in the first perf.data format"
                                         : "on a big-endian machine");
    header->data_start = PIPE_HEADER_SIZE;
    header->data_end = file->size;
    if (load_u64(start.data + sizeof(uint64_t)) == PIPE_HEADER_SIZE)
        return STATUS_OK;

    TRY(load(file, (struct section){PIPE_HEADER_SIZE, FILE_HEADER_SIZE - PIPE_HEADER_SIZE}, err,
             &start));
    struct cursor c = cursor_over(buffer_bytes(&start));
    uint64_t entry_size = cursor_u64(&c);
    struct section events = take_section(&c), data = take_section(&c);
    cursor_skip(&c, SECTION_SIZE);
    uint64_t features = cursor_u64(&c);
    if (features >> FEATURE_FOLDER & 1)
        return FAIL(err, STATUS_UNSUPPORTED,
                    "%s is one part of what 'perf record --threads' wrote; give symd the output "
                    "of 'perf script -i FOLDER' instead",
                    file->name);
    TRY(read_events(file, events, entry_size, err, &header->events));

    header->data_start = MIN(data.offset, file->size);
    header->is_unfinished = data.size == 0;
    header->is_cut = data.size > file->size - header->data_start;
    if (!header->is_unfinished && !header->is_cut) {
        header->data_end = header->data_start + data.size;
        header->is_cut = !read_features(file, features, header);
    }
    return STATUS_OK;
}

bool perf_header_add(struct perf_header *header, const struct perf_record *record)
{
    struct cursor c = cursor_over(record->body);
    uint64_t first = cursor_u64(&c);
    switch (record->type) {
    case RECORD_ATTR: {
        c = cursor_over(record->body);
        struct bytes attr = cursor_bytes(&c, first >> 32 ?: PERF_ATTR_SIZE_VER0);
        return perf_events_add(&header->events, attr, cursor_rest(&c));
    }
    case RECORD_BUILD_ID:
        return add_build(header, record->misc, record->body);
    case RECORD_FEATURE:
        return add_feature(header, first, cursor_rest(&c));
    case RECORD_EVENT_UPDATE: {
        struct perf_event *event = perf_events_find(&header->events, cursor_u64(&c));
        if (event && first == UPDATE_OF_NAME)
            event->name = keep_text(header, cursor_rest(&c));
        return true;
    }
    default:
        return true;
    }
}
