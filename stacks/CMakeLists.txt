symd_layer(stacks
  SOURCES
    fold.c
    outline.c
    profile.c
    trie.c
  USES base)
