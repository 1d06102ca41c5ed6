symd_layer(symd
  SOURCES
    answers.c
    attempt.c
    batch.c
    config.c
    convert.c
    daemon.c
    excuses.c
    folding.c
    http.c
    inquiry.c
    instance.c
    leads.c
    listen.c
    queue.c
    resolver.c
    search.c
    unpack.c
    worker.c
    workers.c
  USES cache objfile pdb stacks wire
  PACKAGES inih libevent_core libevent_extra libmspack libzip)
