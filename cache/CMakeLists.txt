symd_layer(cache
  SOURCES
    cache.c
    catalogue.c
    indexes.c
    key.c
    upstream/download.c
    upstream/folder.c
    upstream/known_servers.c
    upstream/logins.c
    upstream/rules.c
    upstream/sources.c
    upstream/symbol_path.c
    upstream/transfer.c
  USES index
  PACKAGES libcurl lmdb)
