symd_layer(index
  SOURCES
    identity.c
    outcome.c
  USES base)
