symd_layer(wire
  SOURCES
    local.c
    reply.c
    request.c
  USES index)
