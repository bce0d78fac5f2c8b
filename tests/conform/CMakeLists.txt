set(conform $<TARGET_FILE:xcopy> conform)
set(quick --max-bytes 16M --cases 1200)

function(add_gpu_conformance name)
  add_test(NAME conform-${name} COMMAND ${conform} --needs-gpu ${ARGN})
  set_tests_properties(conform-${name} PROPERTIES LABELS gpu SKIP_RETURN_CODE 77 TIMEOUT 300)
endfunction()

add_test(NAME conform-cpu COMMAND ${conform} cpu --cases 1500)
add_test(NAME conform-routing COMMAND ${conform} routing ${quick} --seed 2)

if(XCOPY_HAVE_CUDA)
  foreach(backend cuda-ce cuda-kernel staged)
    add_gpu_conformance(${backend} ${backend})
  endforeach()
  add_gpu_conformance(routing-gpu routing)
endif()
