symd_layer(symd
  SOURCES
    answers.c
    attempt.c
    batch.c
    candidate.c
    config.c
    convert.c
    daemon.c
    folding.c
    haul.c
    http.c
    inquiry.c
    instance.c
    leads.c
    listen.c
    queue.c
    resolver.c
    search.c
    search_end.c
    search_walk.c
    trail.c
    unpack.c
    worker.c
    workers.c
  USES cache objfile pdb stacks wire
  PACKAGES inih libevent_core libevent_extra libmspack libzip)
