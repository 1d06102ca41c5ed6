#include "trace/perf/script_line.h"

#include "base/deadline.h"
#include "base/text.h"

// perf pads numbers to these widths, which tells them apart when their neighbours are absent.
#define PERIOD_WIDTH 10
#define ADDRESS_WIDTH 16

#define MOST_WORDS 24
#define NANOSECOND_DIGITS 9

struct word {
    struct bytes text;
    size_t width; // With the blanks before it.
};

struct words {
    struct word items[MOST_WORDS];
    size_t count;
    struct bytes line;
};

static void split(struct bytes line, struct words *words)
{
    words->count = 0;
    words->line = line;
    for (size_t at = 0; at < line.size && words->count < MOST_WORDS;) {
        size_t before = at;
        while (at < line.size && line.data[at] <= ' ')
            at++;
        size_t start = at;
        while (at < line.size && line.data[at] > ' ')
            at++;
        if (at > start)
            words->items[words->count++] =
                (struct word){{line.data + start, at - start}, at - before};
    }
}

static uint8_t last_of(struct bytes text)
{
    return text.size > 0 ? text.data[text.size - 1] : 0;
}

static struct bytes between(const uint8_t *start, const uint8_t *end)
{
    return (struct bytes){start, (size_t)(end - start)};
}

static bool drop_suffix(struct bytes *text, const char *suffix)
{
    size_t size = strlen(suffix);
    bool has_it = text->size >= size && memcmp(text->data + text->size - size, suffix, size) == 0;
    text->size -= has_it ? size : 0;
    return has_it;
}

static bool parse_time(struct bytes text, int64_t *time)
{
    const uint8_t *point = drop_suffix(&text, ":") ? memchr(text.data, '.', text.size) : NULL;
    if (!point)
        return false;
    struct bytes digits = between(point + 1, text.data + text.size);
    uint64_t seconds, fraction;
    if (digits.size > NANOSECOND_DIGITS || !text_parse_decimal(digits, &fraction) ||
        !text_parse_decimal(between(text.data, point), &seconds) || seconds >= INT64_MAX / SECOND)
        return false;
    for (size_t i = digits.size; i < NANOSECOND_DIGITS; i++)
        fraction *= 10;
    *time = (int64_t)(seconds * SECOND + fraction);
    return true;
}

static bool parse_id(struct bytes text, uint32_t *id)
{
    uint64_t value = SCRIPT_NO_ID;
    if (!bytes_equal(text, bytes_of("-1")) && (!text_parse_decimal(text, &value) || value >> 32))
        return false;
    *id = (uint32_t)value;
    return true;
}

static bool parse_ids(struct bytes text, struct script_header *header)
{
    const uint8_t *slash = memchr(text.data, '/', text.size);
    uint32_t pid = SCRIPT_NO_ID, tid;
    if (slash && !parse_id(between(text.data, slash), &pid))
        return false;
    if (!parse_id(slash ? between(slash + 1, text.data + text.size) : text, &tid))
        return false;
    header->pid = tid == 0 ? 0 : pid;
    header->tid = tid;
    return true;
}

static bool is_cpu(struct bytes text)
{
    uint32_t cpu;
    return text.size > 2 && text.data[0] == '[' && last_of(text) == ']' &&
           parse_id((struct bytes){text.data + 1, text.size - 2}, &cpu);
}

static bool is_id_or_cpu(struct bytes text)
{
    struct script_header ignored;
    return is_cpu(text) || parse_ids(text, &ignored);
}

// The letters of -F +misc.
static bool is_mode(struct bytes text)
{
    return text.size <= 2 && strchr("KUHGgMES", text.data[0]) && strchr("KUHGgMESp", last_of(text));
}

static bool is_address(const struct words *words, size_t at)
{
    uint64_t address;
    return at < words->count && words->items[at].width > ADDRESS_WIDTH &&
           text_parse_hex(words->items[at].text, &address);
}

static bool is_event(const struct words *words, size_t at)
{
    return at < words->count && last_of(words->items[at].text) == ':';
}

// Only the name can hold blanks, so the fields before word `end` are read backwards.
static void parse_task(const struct words *words, size_t end, struct script_header *header)
{
    const struct word *items = words->items;
    if (end > 1 && is_mode(items[end - 1].text) && is_id_or_cpu(items[end - 2].text))
        end--;
    if (end > 0 && is_cpu(items[end - 1].text))
        end--;
    if (end > 0 && parse_ids(items[end - 1].text, header))
        end--;
    if (end > 0)
        header->comm =
            between(items[0].text.data, items[end - 1].text.data + items[end - 1].text.size);
}

static void parse_event_and_frame(const struct words *words, size_t at,
                                  struct script_header *header)
{
    if (at < words->count && bytes_start_with(words->items[at].text, bytes_of("PERF_RECORD_"))) {
        header->is_sample = false;
        return;
    }
    if (is_event(words, at)) {
        header->event = words->items[at++].text;
        header->event.size--;
    }
    // A tracepoint's fields, or the address of the data, may come before that of the code.
    size_t first = at;
    while (at < words->count && !(is_address(words, at) && !is_address(words, at + 1)))
        at++;
    struct bytes line = text_trim(words->line);
    if (at == words->count && last_of(line) == ')')
        at = first;
    if (at < words->count)
        header->frame = between(words->items[at].text.data, line.data + line.size);
}

// Without a time, the task's fields end at the event, the address or the end of the line.
static void parse_untimed(const struct words *words, struct script_header *header)
{
    size_t at = 0;
    for (; at < words->count && !is_address(words, at); at++) {
        bool follows_id = at > 0 && is_id_or_cpu(words->items[at - 1].text);
        bool is_last = at + 1 == words->count || is_address(words, at + 1);
        if (is_event(words, at) && (follows_id || is_last)) {
            header->is_certain = follows_id;
            break;
        }
    }
    header->has_period = at > 0 && words->items[at - 1].width >= PERIOD_WIDTH + (at > 1) &&
                         text_parse_decimal(words->items[at - 1].text, &header->period);
    parse_task(words, at - header->has_period, header);
    parse_event_and_frame(words, at, header);
}

struct script_header script_header_parse(struct bytes line)
{
    struct script_header header = {.pid = SCRIPT_NO_ID, .tid = SCRIPT_NO_ID, .is_sample = true};
    struct words words;
    split(line, &words);
    size_t at = 0;
    while (at < words.count && !parse_time(words.items[at].text, &header.time))
        at++;
    if (at == words.count) {
        parse_untimed(&words, &header);
        return header;
    }
    header.has_time = header.is_certain = true;
    parse_task(&words, at++, &header);
    header.has_period = at < words.count && (is_event(&words, at + 1) || !is_address(&words, at)) &&
                        text_parse_decimal(words.items[at].text, &header.period);
    parse_event_and_frame(&words, at + header.has_period, &header);
    return header;
}

// Where the last field opens, in text that starts with a blank and ends with ')'; or NULL. Symbols
// and paths both hold parentheses, and those of a path need not pair up.
static const uint8_t *find_file_field(struct bytes text)
{
    const uint8_t *path = memmem(text.data, text.size, " (/", 3);
    if (path)
        return path + 1;
    size_t depth = 0;
    for (size_t at = text.size - 1; at > 0; at--) {
        depth += text.data[at] == ')';
        if (text.data[at] == '(' && --depth == 0)
            return text.data[at - 1] <= ' ' ? text.data + at : NULL;
    }
    return NULL;
}

static struct bytes bare_name(struct bytes name)
{
    const uint8_t *plus = memrchr(name.data, '+', name.size);
    struct bytes offset = plus ? between(plus + 1, name.data + name.size) : bytes_of("");
    uint64_t ignored;
    if (bytes_start_with(offset, bytes_of("0x")) && text_parse_hex(offset, &ignored))
        name.size -= offset.size + 1;
    return bytes_equal(name, bytes_of("[unknown]")) ? bytes_of("") : name;
}

bool script_frame_parse(struct bytes line, struct script_frame *frame)
{
    *frame = (struct script_frame){0};
    line = text_trim(line);
    size_t digits = 0;
    while (digits < line.size && line.data[digits] > ' ')
        digits++;
    if (!text_parse_hex((struct bytes){line.data, digits}, &frame->address))
        return false;

    struct bytes rest = {line.data + digits, line.size - digits};
    frame->is_inlined = drop_suffix(&rest, " (inlined)");
    const uint8_t *open = last_of(rest) == ')' ? find_file_field(rest) : NULL;
    frame->has_file_field = open || frame->is_inlined;
    if (open) {
        struct bytes path = bare_name(between(open + 1, rest.data + rest.size - 1));
        drop_suffix(&path, " (deleted)");
        const uint8_t *slash = memrchr(path.data, '/', path.size);
        frame->module = slash ? between(slash + 1, path.data + path.size) : path;
        rest = between(rest.data, open);
    }
    frame->symbol = bare_name(text_trim(rest));
    return true;
}

struct script_source script_source_parse(struct bytes line)
{
    line = text_trim(line);
    struct script_source source = {.is_inlined = drop_suffix(&line, "(inlined)")};
    line = text_trim(line);
    const uint8_t *colon = memrchr(line.data, ':', line.size);
    uint64_t number;
    if (colon && text_parse_decimal(between(colon + 1, line.data + line.size), &number) &&
        number <= UINT32_MAX) {
        source.file = between(line.data, colon);
        source.line = (uint32_t)number;
    }
    return source;
}
