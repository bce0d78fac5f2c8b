add_library(xcopy-inject STATIC inject.c)
target_include_directories(xcopy-inject PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(xcopy-inject PUBLIC Threads::Threads ${CMAKE_DL_LIBS})

# Writes NAME.ini with one more backend, for reloading, and gives TARGET the paths of both.
function(use_ini target name)
  file(READ ${name}.ini text)
  set(reloaded ${CMAKE_CURRENT_BINARY_DIR}/${name}-reloaded.ini)
  file(GENERATE OUTPUT ${reloaded} CONTENT "${text}\n[backend added]\npath = libxcopy-cpu.so\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${name}.ini)
  target_compile_definitions(${target} PRIVATE
    FIRST_INI="${CMAKE_CURRENT_SOURCE_DIR}/${name}.ini" RELOADED_INI="${reloaded}")
endfunction()

xcopy_add_test(faults SOURCES sweep.c scenarios.c LIBRARIES xcopy-inject)
use_ini(test-faults host)

if(XCOPY_HAVE_CUDA)
  xcopy_add_test(faults-gpu SOURCES sweep.c scenarios.c LIBRARIES xcopy-inject GPU FAKE_GPU)
  use_ini(test-faults-gpu gpu)
  target_compile_definitions(test-faults-gpu PRIVATE ON_GPU)
endif()
