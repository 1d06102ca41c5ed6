symd_layer(client
  SOURCES
    call.c
    client.c
    result.c
    transport.c
  USES wire
  PACKAGES libcurl)

# libsymd. It is never unloaded, since a thread may still be reaping a start that timed out.
add_library(libsymd SHARED guest.c)
target_link_libraries(libsymd PRIVATE "$<LINK_LIBRARY:WHOLE_ARCHIVE,layer_client>")
target_link_options(libsymd PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/symd.map
                    LINKER:--gc-sections,-z,nodelete,-z,defs)
set_target_properties(libsymd PROPERTIES OUTPUT_NAME symd SOVERSION 1
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/symd.map)
configure_file(symd.h ${PROJECT_BINARY_DIR}/include/symd.h COPYONLY)
target_include_directories(libsymd INTERFACE ${PROJECT_BINARY_DIR}/include)
