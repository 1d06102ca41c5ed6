symd_layer(pdb
  SOURCES
    compiland.c
    dbi.c
    inlinees.c
    inlines.c
    lines.c
    msf.c
    pdb.c
    publics.c
    records.c
    sections.c
    types.c
    unwind.c
  USES index)
