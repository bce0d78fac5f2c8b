# Finds the CUDA Toolkit and compiles kernels. Nothing links against it: backends load the driver
# at run time. Sets XCOPY_HAVE_CUDA, and defines the target xcopy-cuda-headers.

# Sets `result` to why there is no toolkit to build with, or to nothing.
function(xcopy_find_toolkit result)
  set(${result} "" PARENT_SCOPE)
  find_program(XCOPY_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda
    PATH_SUFFIXES bin)
  if(NOT XCOPY_NVCC)
    set(${result} "there is no nvcc in CUDA_HOME, CUDA_PATH, PATH or /usr/local/cuda" PARENT_SCOPE)
    return()
  endif()
  file(REAL_PATH ${XCOPY_NVCC} nvcc)
  cmake_path(GET nvcc PARENT_PATH bin)
  cmake_path(GET bin PARENT_PATH root)
  # conda keeps headers and libraries only under targets/.
  file(GLOB targets ${root}/targets/${CMAKE_SYSTEM_PROCESSOR}-linux ${root}/targets/sbsa-linux)
  set(XCOPY_CUDA_ROOTS ${root} ${targets} PARENT_SCOPE)
  find_path(XCOPY_CUDA_INCLUDE_DIR cuda.h HINTS ${root} ${targets} PATH_SUFFIXES include)
  if(NOT XCOPY_CUDA_INCLUDE_DIR)
    set(${result} "${XCOPY_NVCC} has no cuda.h beside it (set XCOPY_CUDA_INCLUDE_DIR)" PARENT_SCOPE)
    return()
  endif()
  file(STRINGS ${XCOPY_CUDA_INCLUDE_DIR}/cuda.h line REGEX "^#define CUDA_VERSION ")
  string(REGEX MATCH "[0-9]+" version "${line}")
  if(version LESS 12080)
    math(EXPR major "${version} / 1000")
    math(EXPR minor "${version} % 1000 / 10")
    set(${result} "the toolkit of ${XCOPY_NVCC} is CUDA ${major}.${minor}, and 12.8 or later is needed"
      PARENT_SCOPE)
    # So that the next configuration can find a newer one.
    unset(XCOPY_NVCC CACHE)
    unset(XCOPY_CUDA_INCLUDE_DIR CACHE)
  endif()
endfunction()

set(XCOPY_HAVE_CUDA OFF)
set(obstacle "XCOPY_CUDA is off")
if(XCOPY_CUDA)
  xcopy_find_toolkit(obstacle)
endif()
if(obstacle)
  message(NOTICE "xcopy: building for host memory only: ${obstacle}")
  return()
endif()
set(XCOPY_HAVE_CUDA ON)

add_library(xcopy-cuda-headers INTERFACE)
target_include_directories(xcopy-cuda-headers SYSTEM INTERFACE ${XCOPY_CUDA_INCLUDE_DIR})
target_compile_definitions(xcopy-cuda-headers INTERFACE XCOPY_HAVE_CUDA)

# Machine code runs on later GPUs of its own generation, so "all" needs only the first of each.
set(archs ${XCOPY_CUDA_ARCHS})
if(archs STREQUAL "all")
  execute_process(COMMAND ${XCOPY_NVCC} --list-gpu-code OUTPUT_VARIABLE known)
  string(REGEX MATCHALL "[0-9]+" archs "${known}")
  list(FILTER archs INCLUDE REGEX "^(75|[89]0|[1-9][0-9]0)$")
endif()
list(SORT archs COMPARE NATURAL)

# The driver compiles the oldest PTX for any other GPU, such as Orin, and the newest for later ones.
list(GET archs 0 -1 portable)
list(REMOVE_DUPLICATES portable)

set(XCOPY_NVCC_FLAGS -std=c++17 -O3 -lineinfo --threads 0
  -I${PROJECT_SOURCE_DIR} -I${PROJECT_SOURCE_DIR}/include -I${PROJECT_SOURCE_DIR}/backends)
foreach(arch IN LISTS portable)
  list(APPEND XCOPY_NVCC_FLAGS -gencode=arch=compute_${arch},code=compute_${arch})
endforeach()
foreach(arch IN LISTS archs)
  list(APPEND XCOPY_NVCC_FLAGS -gencode=arch=compute_${arch},code=sm_${arch})
endforeach()
if(XCOPY_WERROR)
  list(APPEND XCOPY_NVCC_FLAGS -Werror all-warnings)
endif()

# Compiles SOURCE to a fat binary, and adds it to TARGET as `const unsigned char SYMBOL[]`.
function(xcopy_embed_kernels target symbol source)
  cmake_path(ABSOLUTE_PATH source)
  set(stem ${CMAKE_CURRENT_BINARY_DIR}/${symbol})
  add_custom_command(OUTPUT ${stem}.fatbin
    COMMAND ${XCOPY_NVCC} ${XCOPY_NVCC_FLAGS} ${ARGN} --fatbin -Xfatbin=-compress-all
      -MD -MF ${stem}.d -o ${stem}.fatbin ${source}
    DEPENDS ${source}
    DEPFILE ${stem}.d
    VERBATIM)
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/fatbin.c.in ${stem}.c @ONLY)
  set_source_files_properties(${stem}.c PROPERTIES OBJECT_DEPENDS ${stem}.fatbin
    COMPILE_OPTIONS -fno-lto) # which cannot see symbols that assembly defines
  target_sources(${target} PRIVATE ${stem}.c ${stem}.fatbin)
endfunction()

# Compiles SOURCE into TARGET with the CUDA runtime, as an application would. Not for backends.
function(xcopy_add_runtime_source target source)
  cmake_path(ABSOLUTE_PATH source)
  cmake_path(GET source STEM name)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${target}-${name}.o)
  add_custom_command(OUTPUT ${object}
    COMMAND ${XCOPY_NVCC} ${XCOPY_NVCC_FLAGS} ${ARGN} -Xcompiler=-fPIC,-fvisibility=hidden
      -MD -MF ${object}.d -c -o ${object} ${source}
    DEPENDS ${source}
    DEPFILE ${object}.d
    VERBATIM)
  find_library(XCOPY_CUDART_LIBRARY cudart_static REQUIRED
    HINTS ${XCOPY_CUDA_ROOTS} PATH_SUFFIXES lib64 lib)
  target_sources(${target} PRIVATE ${object})
  target_link_libraries(${target}
    PRIVATE ${XCOPY_CUDART_LIBRARY} stdc++ rt Threads::Threads ${CMAKE_DL_LIBS})
  set_target_properties(${target} PROPERTIES LINKER_LANGUAGE C)
endfunction()
