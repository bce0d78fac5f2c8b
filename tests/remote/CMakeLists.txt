if(NOT TARGET xcopy-ucx)
  return()
endif()

add_library(xcopy-remote-rig STATIC rig.c)
target_link_libraries(xcopy-remote-rig PUBLIC xcopy-test-support xcopy-base Threads::Threads)
target_compile_definitions(xcopy-remote-rig PRIVATE SHIPPED_INI="${PROJECT_SOURCE_DIR}/plugins.ini")

xcopy_add_test(remote-calls SOURCES calls.c LIBRARIES xcopy-remote-rig)
target_compile_definitions(test-remote-calls PRIVATE TESTS="${PROJECT_SOURCE_DIR}/tests")
xcopy_add_test(remote-crowds SOURCES crowds.c LIBRARIES xcopy-remote-rig)
xcopy_add_test(remote-failures SOURCES failures.c LIBRARIES xcopy-remote-rig xcopy-protocol)
xcopy_add_test(remote-limits SOURCES limits.c LIBRARIES xcopy-remote-rig xcopy-network)
xcopy_add_test(remote-ranks SOURCES ranks.c LIBRARIES xcopy-remote-rig)
xcopy_add_test(remote-resets SOURCES resets.c LIBRARIES xcopy-remote-rig)
set_target_properties(test-remote-resets PROPERTIES ENABLE_EXPORTS ON)
# In the other tests, accesses are ordered by way of other processes, which no checker sees.
set_property(TEST remote-calls APPEND PROPERTY LABELS threads)
if(XCOPY_SANITIZE MATCHES thread) # it and UCX would both take mmap() over
  set_property(TEST remote-calls PROPERTY ENVIRONMENT UCX_MEM_EVENTS=n)
endif()

add_test(NAME remote-namespaces
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/namespaces $<TARGET_FILE:test-remote-ranks>)
set_tests_properties(remote-namespaces PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)

# Open MPI leaks, and is not built for sanitizers.
if(TARGET heat_ranks AND NOT XCOPY_SANITIZE)
  foreach(run 8:mapped 3:network)
    string(REPLACE ":" ";" run ${run})
    list(POP_FRONT run ranks way)
    add_test(NAME example-heat-ranks-${way} COMMAND ${PROJECT_SOURCE_DIR}/tools/on-loopback
      ${MPIEXEC_EXECUTABLE} -n ${ranks} $<TARGET_FILE:heat_ranks> 32 20 ${way})
    set_tests_properties(example-heat-ranks-${way} PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 300)
  endforeach()
endif()

set(conform $<TARGET_FILE:xcopy> conform remote)
add_test(NAME conform-remote COMMAND ${conform} --max-bytes 16M --cases 1500)
add_test(NAME conform-remote-small-chunks COMMAND ${conform} --cases 1000 --seed 2 --max-bytes 2M
  --config ${CMAKE_CURRENT_SOURCE_DIR}/small-chunks.ini)

if(XCOPY_HAVE_CUDA)
  xcopy_add_test(remote-gpu SOURCES gpu.c LIBRARIES xcopy-remote-rig xcopy-driver GPU FAKE_GPU)
  add_test(NAME conform-remote-gpu COMMAND ${conform} --needs-gpu --max-bytes 8M --seed 3 --seconds 8)
  set_tests_properties(conform-remote-gpu PROPERTIES LABELS gpu SKIP_RETURN_CODE 77 TIMEOUT 300)
  xcopy_add_fake_driver_test(conform-remote ${conform} --needs-gpu --cases 800 --seed 4
    --max-bytes 4M --max-elements 8K)
endif()
