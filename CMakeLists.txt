cmake_minimum_required(VERSION 3.22)
project(xcopy
  VERSION 1.0.0
  DESCRIPTION "Moves non-contiguous data between host memory, GPUs and CUDA arrays"
  LANGUAGES C)

option(XCOPY_CUDA "Build the CUDA backends if there is a CUDA Toolkit" ON)
option(XCOPY_TOOLS "Build the xcopy command and the examples" ${PROJECT_IS_TOP_LEVEL})
option(XCOPY_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(XCOPY_PYTHON "Build the Python package" OFF)
option(XCOPY_INSTALL "Add the rules for cmake --install" ON)
option(XCOPY_WERROR "Treat warnings as errors" OFF)
set(XCOPY_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize")
set(XCOPY_CUDA_ARCHS "all" CACHE STRING "GPU architectures, such as 80;90, or all")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

include(GNUInstallDirs)
include(tools/cmake/Settings.cmake)
include(tools/cmake/Cuda.cmake)
include(tools/cmake/Backend.cmake)

add_subdirectory(core)
xcopy_limit_exports(xcopy-core core.map)

# The core loads backends by name, so a program that should run from the build tree depends on this.
add_subdirectory(backends)
get_property(XCOPY_BACKENDS GLOBAL PROPERTY XCOPY_BACKENDS)
add_custom_target(xcopy-plugins)
if(XCOPY_BACKENDS)
  add_dependencies(xcopy-plugins ${XCOPY_BACKENDS})
endif()

if(XCOPY_TOOLS)
  add_subdirectory(tools)
  add_subdirectory(docs/examples)
  get_property(XCOPY_TOOL_MODULES GLOBAL PROPERTY XCOPY_TOOL_MODULES)
endif()
if(XCOPY_PYTHON)
  add_subdirectory(tools/python)
endif()
if(XCOPY_INSTALL)
  include(tools/cmake/Install.cmake)
endif()
if(XCOPY_TOOLS AND XCOPY_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
