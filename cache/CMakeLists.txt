symd_layer(cache
  SOURCES
    cache.c
    catalogue.c
    indexes.c
    key.c
    upstream/body.c
    upstream/download.c
    upstream/fetch.c
    upstream/folder.c
    upstream/health.c
    upstream/known_servers.c
    upstream/logins.c
    upstream/retry.c
    upstream/route.c
    upstream/rules.c
    upstream/sources.c
    upstream/spellings.c
    upstream/symbol_path.c
    upstream/transfer.c
  USES index
  PACKAGES libcurl lmdb)
