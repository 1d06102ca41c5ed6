symd_layer(base
  SOURCES
    arena.c
    buffer.c
    deadline.c
    durations.c
    environment.c
    errand.c
    error.c
    file.c
    heap.c
    histogram.c
    json.c
    json_reader.c
    map.c
    memory.c
    memory_policy.c
    parallel.c
    pool.c
    process.c
    spill.c
    text.c
    thread.c
  PACKAGES yajl
  LIBRARIES Threads::Threads unistring)
