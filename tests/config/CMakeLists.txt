set(plugin_dir ${CMAKE_CURRENT_BINARY_DIR}/plugins)

add_library(test-config-fixture STATIC fixture.c mock.c)
target_link_libraries(test-config-fixture PUBLIC xcopy-test-support ${CMAKE_DL_LIBS})
target_compile_definitions(test-config-fixture PUBLIC
  TEST_PLUGIN_DIR="${plugin_dir}" TEST_SOURCE_DIR="${CMAKE_CURRENT_SOURCE_DIR}")
add_dependencies(test-config-fixture xcopy-cpu)

foreach(name relay keyed library dependent)
  add_library(test-plugin-${name} SHARED plugins/${name}.c)
  target_link_libraries(test-plugin-${name} PRIVATE xcopy::backend Threads::Threads)
  set_target_properties(test-plugin-${name} PROPERTIES
    OUTPUT_NAME ${name} LIBRARY_OUTPUT_DIRECTORY ${plugin_dir} SKIP_BUILD_RPATH ON)
  add_dependencies(test-config-fixture test-plugin-${name})
endforeach()
target_link_libraries(test-plugin-dependent PRIVATE test-plugin-library)

foreach(name syntax keys loader router observe reload command)
  xcopy_add_test(config-${name} SOURCES ${name}.c LIBRARIES test-config-fixture)
endforeach()
set_tests_properties(config-reload PROPERTIES LABELS threads)

target_link_libraries(test-config-command PRIVATE xcopy-cli)
target_compile_definitions(test-config-command PRIVATE TEST_COMMAND="$<TARGET_FILE:xcopy>")
add_dependencies(test-config-command xcopy)
