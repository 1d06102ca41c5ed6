symd_layer(objfile
  SOURCES
    pe.c
    pe_code.c
    pe_exports.c
    pe_image.c
  USES index)
