symd_layer(pdb
  SOURCES
    compiland.c
    dbi.c
    imports.c
    inlinees.c
    inlines.c
    lines.c
    msf.c
    msfz.c
    pdb.c
    publics.c
    records.c
    sections.c
    thunks.c
    types.c
    unwind.c
  USES index
  PACKAGES libisal libzstd)
