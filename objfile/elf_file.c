#include "objfile/elf_file.h"

static enum status damaged(struct error *err)
{
    return FAIL(err, STATUS_MALFORMED, "the ELF file is damaged: %s", elf_errmsg(-1));
}

static enum status check_kind(const GElf_Ehdr *header, struct error *err)
{
    if (header->e_ident[EI_DATA] != ELFDATA2LSB)
        return FAIL(err, STATUS_UNSUPPORTED, "it is a big-endian ELF file");
    if (header->e_type == ET_CORE)
        return FAIL(err, STATUS_UNSUPPORTED, "it is a core dump, not a program or library");
    if (header->e_shoff == 0)
        return FAIL(err, STATUS_UNSUPPORTED, "the ELF file was stripped of its section table");
    return STATUS_OK;
}

static enum status add_section(struct elf_file *file, struct bytes bytes, size_t names,
                               Elf_Scn *handle, struct error *err)
{
    struct elf_section section = {.handle = handle};
    const GElf_Shdr *header = gelf_getshdr(handle, &section.header);
    section.name = header ? elf_strptr(file->elf, names, header->sh_name) : NULL;
    if (!section.name)
        return damaged(err);
    if (header->sh_type != SHT_NOBITS && header->sh_type != SHT_NULL) {
        if (header->sh_offset > bytes.size || header->sh_size > bytes.size - header->sh_offset)
            return FAIL(err, STATUS_MALFORMED, "the ELF file is cut short");
        section.data = (struct bytes){bytes.data + header->sh_offset, header->sh_size};
    }
    VECTOR_PUSH(&file->sections, section);
    if (header->sh_flags & SHF_EXECINSTR)
        VECTOR_PUSH(&file->code, *header);
    return STATUS_OK;
}

enum status elf_file_init(struct bytes bytes, struct error *err, struct elf_file *file)
{
    elf_version(EV_CURRENT);
    *file = (struct elf_file){.elf = elf_memory((char *)bytes.data, bytes.size)};
    if (!file->elf || !gelf_getehdr(file->elf, &file->header))
        return FAIL(err, STATUS_MALFORMED, "the ELF header is damaged or cut short");
    TRY(check_kind(&file->header, err));
    // libelf takes a section table that lies past the end for an empty one.
    if (!elf_nextscn(file->elf, NULL))
        return FAIL(err, STATUS_MALFORMED, "the ELF file is cut short");
    size_t names;
    if (elf_getshdrstrndx(file->elf, &names) != 0)
        return damaged(err);
    for (Elf_Scn *handle = NULL; (handle = elf_nextscn(file->elf, handle));)
        TRY(add_section(file, bytes, names, handle, err));
    return STATUS_OK;
}

void elf_file_deinit(struct elf_file *file)
{
    VECTOR_FREE(&file->sections);
    VECTOR_FREE(&file->code);
    elf_end(file->elf);
    file->elf = NULL;
}

const struct elf_section *elf_file_section(const struct elf_file *file, const char *name)
{
    VECTOR_FOR (section, &file->sections) {
        if (section->data.size > 0 && strcmp(section->name, name) == 0)
            return section;
    }
    return NULL;
}

static Elf_Data *contents_if(const struct elf_section *section, uint32_t type)
{
    return section->header.sh_type == type ? elf_getdata(section->handle, NULL) : NULL;
}

struct bytes elf_file_build_id(const struct elf_file *file)
{
    VECTOR_FOR (section, &file->sections) {
        Elf_Data *notes = contents_if(section, SHT_NOTE);
        GElf_Nhdr note;
        for (size_t at = 0, owner, value; (at = gelf_getnote(notes, at, &note, &owner, &value));) {
            const uint8_t *start = notes->d_buf;
            if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof(ELF_NOTE_GNU) &&
                memcmp(start + owner, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) == 0)
                return (struct bytes){start + value, note.n_descsz};
        }
    }
    return (struct bytes){0};
}

const char *elf_file_soname(const struct elf_file *file)
{
    VECTOR_FOR (section, &file->sections) {
        Elf_Data *entries = contents_if(section, SHT_DYNAMIC);
        GElf_Dyn entry;
        for (int i = 0; gelf_getdyn(entries, i, &entry); i++) {
            if (entry.d_tag == DT_SONAME)
                return elf_strptr(file->elf, section->header.sh_link, entry.d_un.d_val);
        }
    }
    return NULL;
}

struct code_layout elf_file_code_layout(const struct elf_file *file)
{
    struct code_layout layout = {.has_offsets = true};
    VECTOR_FOR (section, &file->code)
        layout.has_offsets &= section->sh_type != SHT_NOBITS;
    GElf_Phdr segment;
    for (int i = 0, loads = 0; gelf_getphdr(file->elf, i, &segment); i++) {
        loads += segment.p_type == PT_LOAD;
        if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X))
            continue;
        layout.starts_with_code |= loads == 1;
        if (layout.segment_count++ < MOST_CODE_SEGMENTS)
            layout.segments[layout.segment_count - 1] = (struct code_segment){
                segment.p_vaddr, segment.p_memsz, segment.p_offset, segment.p_align};
    }
    return layout;
}

bool elf_file_has_code_at(const struct elf_file *file, uint64_t address)
{
    VECTOR_FOR (section, &file->code) {
        if (address - section->sh_addr < section->sh_size)
            return address != 0;
    }
    return false;
}
