#include "trace/perf/kallsyms.h"

#include "base/file.h"
#include "base/search.h"
#include "base/text.h"

#include <unistd.h>

#define SIZE_LIMIT (256 * MIB)
#define READ_SIZE MIB

void kallsyms_deinit(struct kallsyms *list)
{
    buffer_deinit(&list->text);
    VECTOR_FREE(&list->symbols);
}

// Files in /proc do not tell their size.
static bool read_all(const char *path, struct buffer *text)
{
    AUTO_CLOSE int fd = -1;
    uint64_t size;
    if (file_open_regular(path, &(struct error){""}, &fd, &size) != STATUS_OK)
        return false;
    buffer_reserve(text, MIN(size, SIZE_LIMIT) + READ_SIZE);
    while (text->size < SIZE_LIMIT) {
        ssize_t got = read(fd, buffer_reserve(text, READ_SIZE), READ_SIZE);
        if (got <= 0)
            return got == 0;
        text->size += (size_t)got;
    }
    return false;
}

// "ADDRESS TYPE NAME", and for a module a tab and "[MODULE]". It is cut up in place.
static void add_line(struct kallsyms *list, char *line)
{
    char *type = strchr(line, ' ');
    struct kernel_symbol symbol = {.module = ""};
    if (!type || !type[1] || type[2] != ' ' ||
        !text_parse_hex((struct bytes){(uint8_t *)line, (size_t)(type - line)}, &symbol.address) ||
        symbol.address == 0)
        return;
    symbol.is_code = strchr("tTwW", type[1]) != NULL;
    symbol.name = type + 3;
    char *tab = strchr(type + 3, '\t');
    if (tab && tab[1] == '[') {
        *tab = *strchrnul(tab + 1, ']') = '\0';
        symbol.module = tab + 2;
    }
    VECTOR_PUSH(&list->symbols, symbol);
}

static int by_address(const void *left_item, const void *right_item)
{
    const struct kernel_symbol *left = left_item, *right = right_item;
    return COMPARE(left->address, right->address) ?: COMPARE(left->name, right->name);
}

void kallsyms_read(const char *path, struct kallsyms *list)
{
    if (!read_all(path, &list->text))
        return;
    buffer_text(&list->text);
    for (char *line = (char *)list->text.data, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        add_line(list, line);
    }
    // The kernel's own symbols come first, and in order.
    struct kernel_symbol *symbols = list->symbols.items;
    size_t count = list->symbols.count, ordered = 0;
    uint64_t lowest_after = UINT64_MAX;
    while (ordered + 1 < count && symbols[ordered].address <= symbols[ordered + 1].address)
        ordered++;
    for (size_t i = ordered; i < count; i++)
        lowest_after = MIN(lowest_after, symbols[i].address);
    size_t first = SEARCH_FIRST(i, ordered, symbols[i].address >= lowest_after);
    if (first < count)
        qsort(symbols + first, count - first, sizeof(*symbols), by_address);
}

uint64_t kallsyms_address_of(const struct kallsyms *list, const char *name)
{
    VECTOR_FOR (symbol, &list->symbols) {
        if (!*symbol->module && strcmp(symbol->name, name) == 0)
            return symbol->address;
    }
    return 0;
}

size_t kallsyms_above(const struct kallsyms *list, uint64_t address)
{
    return SEARCH_FIRST(i, list->symbols.count, list->symbols.items[i].address > address);
}
