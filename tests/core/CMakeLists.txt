# These are built twice: for the host's arrays and for the GPU's.
foreach(name tile_order)
  xcopy_add_test(core-${name}-host SOURCES ${name}.c)
  xcopy_add_test(core-${name}-gpu SOURCES ${name}.c GPU)
  target_compile_definitions(test-core-${name}-host PRIVATE TEST_DEVICE=XCOPY_HOST)
  target_compile_definitions(test-core-${name}-gpu PRIVATE TEST_DEVICE=0)
endforeach()
