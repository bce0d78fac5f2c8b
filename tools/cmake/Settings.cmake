# Compiler settings and the layout of the build tree, which mirrors an installed one.

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set(XCOPY_PLUGIN_DIR ${PROJECT_BINARY_DIR}/lib/xcopy)

# A link, so that an edit to plugins.ini needs no rebuild.
file(MAKE_DIRECTORY ${XCOPY_PLUGIN_DIR})
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/plugins.ini ${XCOPY_PLUGIN_DIR}/plugins.ini SYMBOLIC)

add_compile_definitions(_GNU_SOURCE)
add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wno-missing-field-initializers
  $<$<COMPILE_LANGUAGE:C>:-Wmissing-prototypes> $<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes>)
if(XCOPY_WERROR)
  add_compile_options(-Werror)
endif()
if(XCOPY_SANITIZE)
  add_compile_options(-fsanitize=${XCOPY_SANITIZE} -fno-sanitize-recover=all
    -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${XCOPY_SANITIZE})
endif()

find_package(Threads REQUIRED)

# Exports from TARGET only what a symbol map in this directory names.
function(xcopy_limit_exports target map)
  set(map ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${map})
  target_link_options(${target} PRIVATE LINKER:--version-script=${map})
  set_property(TARGET ${target} APPEND PROPERTY LINK_DEPENDS ${map})
endfunction()

# So that XC_HOT_PATH reaches across files. Clang would need a linker that not every system has.
function(xcopy_inline_across_files target)
  if(CMAKE_C_COMPILER_ID STREQUAL GNU AND NOT XCOPY_SANITIZE AND NOT XCOPY_COVERAGE)
    set_target_properties(${target} PROPERTIES
      INTERPROCEDURAL_OPTIMIZATION_RELEASE ON
      INTERPROCEDURAL_OPTIMIZATION_RELWITHDEBINFO ON)
  endif()
endfunction()

# Adds the sources of other targets to TARGET, built to count each basic block that they enter.
function(xcopy_add_counted_sources target)
  foreach(original IN LISTS ARGN)
    get_target_property(directory ${original} SOURCE_DIR)
    get_target_property(sources ${original} SOURCES)
    list(FILTER sources EXCLUDE REGEX "_avx")
    list(TRANSFORM sources PREPEND ${directory}/ REGEX "^[^/]")
    target_sources(${target} PRIVATE ${sources})
    target_include_directories(${target} PRIVATE
      $<TARGET_PROPERTY:${original},INCLUDE_DIRECTORIES>)
  endforeach()
  target_compile_options(${target} PRIVATE -O0 -g0 -w -fsanitize-coverage=trace-pc)
  set_target_properties(${target} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} EXPORT_COMPILE_COMMANDS OFF)
endfunction()
