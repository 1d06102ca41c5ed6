symd_layer(report
  SOURCES
    caveats.c
    coverage.c
    cpu.c
    findings.c
    folded.c
    format.c
    json.c
    labels.c
    page.c
    sections.c
    sink.c
    tables.c
    text.c
    text_cpu.c
    text_symbols.c
  USES trace)
