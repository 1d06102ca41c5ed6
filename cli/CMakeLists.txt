symd_layer(cli
  SOURCES
    announcer.c
    messages.c
    module_batch.c
    naming.c
    options.c
    outputs.c
    progress.c
    translate.c
  USES report)

add_executable(symd main.c)
target_link_libraries(symd PRIVATE layer_cli)
# Until client/ exists, only `translate --addresses` can run. Remove this with its arrival.
if(NOT TARGET layer_client)
  target_link_options(symd PRIVATE LINKER:--unresolved-symbols=ignore-in-object-files)
endif()
