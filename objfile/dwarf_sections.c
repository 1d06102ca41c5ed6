#include "objfile/dwarf_sections.h"

#include "base/cursor.h"
#include "base/parallel.h"

#include <isa-l/igzip_lib.h>
#include <stdio.h>
#include <zstd.h>

#define COMPRESSION_ZSTD 2 // ELFCOMPRESS_ZSTD, which older C libraries lack.

// The largest comes first, so that the others are expanded beside it.
static const char *const section_names[DWARF_SECTION_COUNT] = {
    ".debug_info",   ".debug_line",     ".debug_str",  ".debug_abbrev",      ".debug_rnglists",
    ".debug_ranges", ".debug_line_str", ".debug_addr", ".debug_str_offsets",
};

struct expansion {
    struct dwarf_section *section;
    struct bytes packed;
    uint32_t method;
    bool is_whole;
};

/** Older tools mark a compressed section by calling it .zdebug_*. */
static const struct elf_section *find_stored(const struct elf_file *file, const char *name)
{
    char old_name[32];
    snprintf(old_name, sizeof(old_name), ".z%s", name + 1);
    const struct elf_section *section = elf_file_section(file, name);
    return section ? section : elf_file_section(file, old_name);
}

bool dwarf_sections_are_in(const struct elf_file *file)
{
    return find_stored(file, ".debug_info") != NULL;
}

static bool inflate_into(struct bytes packed, uint8_t *to, size_t size)
{
    AUTO_FREE struct inflate_state *state = NEW(struct inflate_state);
    isal_inflate_init(state);
    state->crc_flag = ISAL_ZLIB;
    state->next_in = (uint8_t *)packed.data;
    state->avail_in = (uint32_t)packed.size;
    state->next_out = to;
    state->avail_out = (uint32_t)size;
    return isal_inflate_stateless(state) == ISAL_DECOMP_OK && state->avail_out == 0;
}

static void expand(void *context, size_t nth, __attribute__((unused)) unsigned thread)
{
    struct expansion *job = (struct expansion *)context + nth;
    size_t size = job->section->data.size;
    void *to = job->section->expanded;
    job->is_whole = job->method == ELFCOMPRESS_ZLIB
                        ? inflate_into(job->packed, to, size)
                        : ZSTD_decompress(to, size, job->packed.data, job->packed.size) == size;
}

/** Reads the header of a compressed section, and makes room for its contents. */
static enum status prepare(const struct elf_section *stored, unsigned word_size, struct error *err,
                           struct expansion *job)
{
    struct cursor c = cursor_over(stored->data);
    uint64_t size;
    if (stored->header.sh_flags & SHF_COMPRESSED) {
        job->method = (uint32_t)cursor_pointer(&c, word_size);
        size = cursor_pointer(&c, word_size);
        cursor_skip(&c, word_size); // The alignment.
    } else {
        job->method = ELFCOMPRESS_ZLIB;
        cursor_skip(&c, strlen("ZLIB"));
        size = __builtin_bswap64(cursor_u64(&c));
    }
    job->packed = cursor_rest(&c);
    const char *name = job->section->name;
    if (c.overrun)
        return FAIL(err, STATUS_MALFORMED, "the compressed section %s is cut short", name);
    if (job->method != ELFCOMPRESS_ZLIB && job->method != COMPRESSION_ZSTD)
        return FAIL(err, STATUS_UNSUPPORTED, "%s is compressed with neither zlib nor zstd", name);
    if (size > UINT32_MAX)
        return FAIL(err, STATUS_OVER_LIMIT, "%s expands to 4 GiB or more", name);
    job->section->expanded = memory_resize(NULL, size, 1);
    job->section->data = (struct bytes){job->section->expanded, size};
    return STATUS_OK;
}

enum status dwarf_sections_load(const struct elf_file *file, struct error *err,
                                struct dwarf_sections *sections)
{
    struct expansion jobs[DWARF_SECTION_COUNT];
    size_t job_count = 0;
    sections->address_size = file->header.e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
    for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
        struct dwarf_section *section = &sections->items[i];
        const struct elf_section *stored = find_stored(file, section_names[i]);
        section->name = section_names[i];
        if (!stored)
            continue;
        if (stored->header.sh_flags & SHF_COMPRESSED || strcmp(stored->name, section->name) != 0) {
            jobs[job_count] = (struct expansion){.section = section};
            TRY(prepare(stored, sections->address_size, err, &jobs[job_count++]));
        } else {
            section->data = stored->data;
        }
    }
    parallel_for(job_count, expand, jobs);
    for (size_t i = 0; i < job_count; i++) {
        if (!jobs[i].is_whole)
            return FAIL(err, STATUS_MALFORMED, "the compressed section %s is damaged",
                        jobs[i].section->name);
    }
    return STATUS_OK;
}

void dwarf_sections_deinit(struct dwarf_sections *sections)
{
    for (size_t i = 0; i < DWARF_SECTION_COUNT; i++)
        free(sections->items[i].expanded);
    *sections = (struct dwarf_sections){0};
}

struct bytes dwarf_sections_find(const struct dwarf_sections *sections, const char *name)
{
    for (size_t i = 0; i < DWARF_SECTION_COUNT; i++) {
        if (strcmp(section_names[i], name) == 0)
            return sections->items[i].data;
    }
    return (struct bytes){0};
}
