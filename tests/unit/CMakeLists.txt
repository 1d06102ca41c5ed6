pkg_check_modules(cmocka REQUIRED IMPORTED_TARGET cmocka)

# LAYER/test_NAME.c is one program that tests that layer.
file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.c)
foreach(source ${sources})
  cmake_path(GET source PARENT_PATH layer)
  cmake_path(GET source STEM name)
  add_executable(${layer}_${name} ${source})
  target_link_libraries(${layer}_${name} PRIVATE layer_${layer} PkgConfig::cmocka)
  set_target_properties(${layer}_${name} PROPERTIES
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME ${layer}/${name} COMMAND ${layer}_${name})
  set_tests_properties(${layer}/${name} PROPERTIES TIMEOUT 120)
endforeach()
