symd_layer(cli
  SOURCES
    add.c
    addresses.c
    announcer.c
    cache.c
    cache_format.c
    cache_names.c
    doctor.c
    doctor_format.c
    doctor_module.c
    fold.c
    messages.c
    module_batch.c
    naming.c
    options.c
    outputs.c
    prefetch.c
    prefetch/bundle.c
    prefetch/deflater.c
    prefetch/fetch.c
    prefetch/inputs.c
    prefetch/manifest.c
    prefetch/merge.c
    prefetch/neighbours.c
    prefetch/summary.c
    prefetch/traces.c
    prefetch/wants.c
    progress.c
    resolve.c
    resolve_format.c
    serve.c
    source_notes.c
    stop.c
    translate.c
  USES client report symd)

add_executable(symd main.c)
target_link_libraries(symd PRIVATE layer_cli)
