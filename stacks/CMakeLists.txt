symd_layer(stacks
  SOURCES
    fold.c
    interrupted.c
    markers.c
    outline.c
    parser.c
    profile.c
    trie.c
  USES base)
