if(NOT XCOPY_HAVE_CUDA)
  return()
endif()

xcopy_add_test(gpudirect-batch SOURCES batch.c LIBRARIES xcopy-proxy)
xcopy_add_test(gpudirect-ring SOURCES ring.c LIBRARIES xcopy-proxy)
set_tests_properties(gpudirect-ring PROPERTIES LABELS threads)

add_library(xcopy-gpudirect-rig STATIC rig.c)
target_link_libraries(xcopy-gpudirect-rig PUBLIC xcopy-test-support xcopy-driver)
xcopy_embed_kernels(xcopy-gpudirect-rig test_gpudirect_fatbin kernels.cu)

foreach(name copies tiles errors load stall host_calls)
  xcopy_add_test(gpudirect-${name} SOURCES ${name}.c LIBRARIES xcopy-gpudirect-rig GPU)
endforeach()
