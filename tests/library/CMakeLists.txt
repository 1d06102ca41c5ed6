# The end-to-end tests build these as a user would. This target only tells the linter their flags.
add_library(library_users OBJECT EXCLUDE_FROM_ALL host.cpp ${PROJECT_SOURCE_DIR}/examples/resolve.c)
target_link_libraries(library_users PRIVATE libsymd)
