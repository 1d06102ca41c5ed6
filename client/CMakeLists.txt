symd_layer(client
  SOURCES
    call.c
    client.c
    result.c
    transport.c
  USES wire
  PACKAGES libcurl)
