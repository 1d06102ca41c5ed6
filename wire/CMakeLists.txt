symd_layer(wire
  SOURCES
    checkup.c
    fold.c
    json_answer.c
    json_reply.c
    json_request.c
    local.c
    reply.c
    request.c
  USES index)
