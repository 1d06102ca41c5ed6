symd_layer(cli
  SOURCES
    messages.c
    options.c
    progress.c
  USES index)

add_executable(symd main.c)
target_link_libraries(symd PRIVATE layer_cli)
