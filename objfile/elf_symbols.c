#include "objfile/elf_symbols.h"

// What compilers put after the name of a part or a special copy of a function.
static const char *const clone_suffixes[] = {
    ".cold",      ".constprop.", ".isra.",   ".llvm.",        ".localalias",
    ".lto_priv.", ".part.",      ".__uniq.", ".specialized.",
};

struct bytes elf_symbols_bare_name(const char *name)
{
    struct bytes bare = {(const uint8_t *)name, strcspn(name, "@")};
    for (size_t at = 1; at < bare.size; at++) {
        // Two dots are Rust's way to write "::".
        if (name[at] != '.' || name[at - 1] == '.')
            continue;
        for (size_t i = 0; i < ARRAY_COUNT(clone_suffixes); i++) {
            size_t size = strlen(clone_suffixes[i]);
            if (strncmp(name + at, clone_suffixes[i], size) == 0 &&
                (name[at + size - 1] == '.' || strchr(".@", name[at + size])))
                return (struct bytes){bare.data, at};
        }
    }
    return bare;
}

static void note_label(const char *name, uint64_t address, struct elf_symbols *symbols)
{
    if (strcmp(name, "_text") == 0)
        symbols->kernel_text = address;
    else if (strcmp(name, "_stext") == 0)
        symbols->kernel_stext = address;
}

static enum status read_table(const struct elf_file *file, const struct elf_section *table,
                              struct error *err, struct elf_symbols *symbols)
{
    Elf_Data *entries = elf_getdata(table->handle, NULL);
    if (!entries)
        return FAIL(err, STATUS_MALFORMED, "a symbol table is damaged: %s", elf_errmsg(-1));
    GElf_Sym entry;
    for (int i = 0; gelf_getsym(entries, i, &entry); i++) {
        unsigned type = GELF_ST_TYPE(entry.st_info);
        if (entry.st_size == 0 && GELF_ST_BIND(entry.st_info) == STB_GLOBAL)
            note_label(elf_strptr(file->elf, table->header.sh_link, entry.st_name) ?: "",
                       entry.st_value, symbols);
        if ((type != STT_FUNC && type != STT_GNU_IFUNC) || entry.st_shndx == SHN_UNDEF ||
            entry.st_size == 0 || entry.st_size > UINT32_MAX)
            continue;
        const char *name = elf_strptr(file->elf, table->header.sh_link, entry.st_name);
        if (!name)
            return FAIL(err, STATUS_MALFORMED, "a symbol's name lies outside its table");
        // On 32-bit ARM the lowest bit marks Thumb code.
        uint64_t address = entry.st_value & ~(uint64_t)(file->header.e_machine == EM_ARM ? 1 : 0);
        VECTOR_PUSH(symbols, (struct index_symbol){address, address, (uint32_t)entry.st_size,
                                                   elf_symbols_bare_name(name)});
    }
    return STATUS_OK;
}

static int compare_symbols(const void *left_symbol, const void *right_symbol)
{
    const struct index_symbol *left = left_symbol, *right = right_symbol;
    if (left->address != right->address)
        return COMPARE(left->address, right->address);
    if (left->name.size != right->name.size)
        return COMPARE(left->name.size, right->name.size);
    return memcmp(left->name.data, right->name.data, left->name.size);
}

enum status elf_symbols_read(const struct elf_file *file, struct error *err,
                             struct elf_symbols *symbols)
{
    VECTOR_FOR (section, &file->sections) {
        if (section->header.sh_type == SHT_SYMTAB || section->header.sh_type == SHT_DYNSYM)
            TRY(read_table(file, section, err, symbols));
    }
    VECTOR_SORT(symbols, compare_symbols);
    size_t kept = 0;
    VECTOR_FOR (symbol, symbols) {
        if (kept == 0 || compare_symbols(&symbols->items[kept - 1], symbol) != 0)
            symbols->items[kept++] = *symbol;
    }
    symbols->count = kept;
    return STATUS_OK;
}

void elf_symbols_deinit(struct elf_symbols *symbols)
{
    VECTOR_FREE(symbols);
}
