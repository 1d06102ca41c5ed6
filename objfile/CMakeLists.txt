find_library(DWARF_LIBRARY dwarf REQUIRED)

symd_layer(objfile
  SOURCES
    breakpad.c
    breakpad_functions.c
    breakpad_name.c
    breakpad_record.c
    dwarf.c
    dwarf_library.c
    dwarf_line_program.c
    dwarf_lines.c
    dwarf_names.c
    dwarf_sections.c
    elf.c
    elf_file.c
    elf_supplement.c
    elf_symbols.c
    minidump.c
    pe.c
    pe_code.c
    pe_exports.c
    pe_image.c
  USES index
  PACKAGES libelf libisal libzstd
  LIBRARIES ${DWARF_LIBRARY})
