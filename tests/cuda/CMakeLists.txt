if(NOT XCOPY_HAVE_CUDA)
  return()
endif()

add_subdirectory(fake-driver)
