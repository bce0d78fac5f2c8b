# The examples use the GPU where there is one. With it hidden, they run on the CPU.
foreach(example heat kv_swap nv12_tiles sparse_window)
  add_test(NAME example-${example}-cpu COMMAND ${example})
  set_tests_properties(example-${example}-cpu PROPERTIES
    ENVIRONMENT CUDA_VISIBLE_DEVICES= TIMEOUT 600)
endforeach()

xcopy_add_test(examples-gpu SOURCES gpu.c GPU)
target_compile_definitions(test-examples-gpu PRIVATE
  EXAMPLES="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
  SHIPPED_INI="${PROJECT_SOURCE_DIR}/plugins.ini"
  FORCED_INI="${CMAKE_CURRENT_BINARY_DIR}/forced.ini")
