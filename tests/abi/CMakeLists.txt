# Today's build against each release that record.py has kept.

set(include ${PROJECT_SOURCE_DIR}/include)
list(TRANSFORM XCOPY_BACKENDS REPLACE "(.+)" "$<TARGET_FILE:\\1>" OUTPUT_VARIABLE backends)

file(GLOB releases CONFIGURE_DEPENDS releases/${PROJECT_VERSION_MAJOR}.*)
if(NOT releases)
  message(FATAL_ERROR "No release is recorded: run tests/abi/record.py")
endif()

foreach(release IN LISTS releases)
  cmake_path(GET release FILENAME version)
  set(name abi-${version})

  add_test(NAME ${name}-interface
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-interface ${CMAKE_C_COMPILER} ${include} ${release})
  # Instrumented libraries need their sanitizer's runtime.
  if(NOT XCOPY_SANITIZE)
    add_test(NAME ${name}-symbols COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-symbols
      ${include} ${release} $<TARGET_FILE:xcopy-core> ${backends})
  endif()

  add_executable(${name}-client client.c)
  add_library(${name}-backend MODULE backend.c)
  target_link_libraries(${name}-client PRIVATE xcopy::core)
  add_dependencies(${name}-client ${name}-backend xcopy-plugins)
  foreach(target ${name}-client ${name}-backend)
    target_include_directories(${target} BEFORE PRIVATE ${release})
    set_target_properties(${target} PROPERTIES
      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}
      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  endforeach()
  add_test(NAME ${name}-client COMMAND ${name}-client)
  add_test(NAME ${name}-backend COMMAND ${name}-client $<TARGET_FILE:${name}-backend>)
endforeach()
