symd_layer(objfile
  SOURCES
    breakpad.c
    breakpad_functions.c
    breakpad_name.c
    breakpad_record.c
    pe.c
    pe_code.c
    pe_exports.c
    pe_image.c
  USES index)
