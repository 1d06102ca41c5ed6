#include "objfile/dwarf_lines.h"

#include "base/search.h"

static int compare_sequences(const void *left_sequence, const void *right_sequence)
{
    const struct dwarf_sequence *left = left_sequence, *right = right_sequence;
    return left->range.start != right->range.start ? COMPARE(left->range.start, right->range.start)
                                                   : COMPARE(left->first_row, right->first_row);
}

static void find_sequences(struct dwarf_lines *lines, const struct elf_file *file)
{
    const struct dwarf_row *rows = lines->table.rows.items;
    bool is_rising = true;
    for (size_t first = 0, at = 0; at < lines->table.rows.count; at++) {
        is_rising &= at == first || rows[at - 1].address <= rows[at].address;
        if (!rows[at].ends_sequence)
            continue;
        struct dwarf_range range = {rows[first].address, rows[at].address};
        if (is_rising && range.start < range.end && elf_file_has_code_at(file, range.start))
            VECTOR_PUSH(&lines->sequences,
                        (struct dwarf_sequence){range, first, at - first, false});
        else if (range.start == 0)
            lines->dropped_size = MAX(lines->dropped_size, range.end);
        first = at + 1;
        is_rising = true;
    }
}

void dwarf_lines_load(struct dwarf_lines *lines, const struct dwarf_input *input,
                      struct dwarf_reader *reader, const struct dwarf_facts *root,
                      struct index_unit *unit)
{
    lines->reader = reader;
    lines->unit = unit;
    lines->unit_folder = root->folder ? root->folder : "";
    lines->sequences.count = lines->table.rows.count = lines->table.version = 0;
    lines->dropped_size = 0;
    map_deinit(&lines->strings_by_file);
    struct bytes section = dwarf_sections_find(input->sections, ".debug_line");
    if (root->has_line_table && !dwarf_line_program_run(section, root->line_table, &lines->table))
        dwarf_reader_fail(reader, "a line table cannot be read");
    find_sequences(lines, input->file);

    // Of functions that were folded into one, linkers keep the first.
    VECTOR_SORT(&lines->sequences, compare_sequences);
    size_t kept = 0;
    VECTOR_FOR (sequence, &lines->sequences) {
        if (kept == 0 || sequence->range.start >= lines->sequences.items[kept - 1].range.end)
            lines->sequences.items[kept++] = *sequence;
        else
            lines->sequences.items[kept - 1].has_rival = true;
    }
    lines->sequences.count = kept;
}

static uint32_t add_path(struct dwarf_lines *lines, uint64_t file)
{
    uint64_t first_file = lines->table.version >= 5 ? 0 : 1;
    if (file < first_file || lines->table.version == 0)
        return 0;
    const char *path = dwarf_reader_path(lines->reader, file - first_file);
    // DWARF 5 lists the unit's own folder too, and if that is relative it gets joined to itself.
    size_t size = strlen(lines->unit_folder);
    if (lines->table.version >= 5 && strncmp(path, lines->unit_folder, size) == 0 &&
        path[size] == '/' && size > 0 && strncmp(path + size + 1, path, size + 1) == 0)
        path += size + 1;
    return index_unit_add_string(lines->unit, bytes_of(path));
}

struct index_position dwarf_lines_position(struct dwarf_lines *lines, uint64_t file, uint64_t line)
{
    if (line == 0)
        return (struct index_position){0};
    uint32_t known = map_get(&lines->strings_by_file, file); // Plus one, since a path may be empty.
    if (known == 0) {
        known = add_path(lines, file) + 1;
        map_put(&lines->strings_by_file, file, known);
    }
    return (struct index_position){known - 1, (uint32_t)line};
}

static void add_rows(struct dwarf_lines *lines, const struct dwarf_sequence *sequence,
                     struct dwarf_range range)
{
    const struct dwarf_row *rows = &lines->table.rows.items[sequence->first_row];
    size_t at = SEARCH_FIRST(i, sequence->row_count, rows[i + 1].address > range.start);
    for (; at < sequence->row_count && rows[at].address < range.end; at++) {
        uint64_t start = MAX(rows[at].address, range.start);
        uint64_t end = MIN(rows[at + 1].address, range.end);
        if (start < end)
            index_unit_add_range(lines->unit, INDEX_INNERMOST, start, (uint32_t)(end - start),
                                 dwarf_lines_position(lines, rows[at].file, rows[at].line));
    }
}

static size_t sequence_from(const struct dwarf_lines *lines, uint64_t address)
{
    return SEARCH_FIRST(i, lines->sequences.count, lines->sequences.items[i].range.end > address);
}

bool dwarf_lines_cover(const struct dwarf_lines *lines, uint64_t address)
{
    size_t at = sequence_from(lines, address);
    return at < lines->sequences.count && lines->sequences.items[at].range.start <= address;
}

void dwarf_lines_note_folding(struct dwarf_lines *lines, uint64_t address)
{
    size_t at = sequence_from(lines, address);
    if (at < lines->sequences.count && lines->sequences.items[at].range.start == address &&
        lines->sequences.items[at].has_rival)
        lines->sequences.items[at].row_count = 0;
}

void dwarf_lines_add(struct dwarf_lines *lines, struct dwarf_range range)
{
    const struct dwarf_sequence *sequences = lines->sequences.items;
    size_t count = lines->sequences.count;
    for (size_t at = sequence_from(lines, range.start);
         at < count && sequences[at].range.start < range.end; at++)
        add_rows(lines, &sequences[at], range);
}
