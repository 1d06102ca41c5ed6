symd_layer(base
  SOURCES
    arena.c
    buffer.c
    deadline.c
    error.c
    file.c
    json.c
    map.c
    memory.c
    parallel.c
    pool.c
    spill.c
    text.c
  PACKAGES yajl
  LIBRARIES Threads::Threads unistring)
