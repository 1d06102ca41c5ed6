symd_layer(report
  SOURCES
    caveats.c
    folded.c
    format.c
    json.c
    page.c
    sink.c
    tables.c
    text.c
    text_cpu.c
    text_symbols.c
  USES trace)
