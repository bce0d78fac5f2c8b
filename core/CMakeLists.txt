file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)

add_library(xcopy-core SHARED ${sources})
add_library(xcopy::core ALIAS xcopy-core)
target_link_libraries(xcopy-core PUBLIC xcopy::backend PRIVATE xcopy-ini Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(xcopy-core PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR})

# Calls within the library go straight to their target, and threads that it starts can outlive it.
target_compile_options(xcopy-core PRIVATE -fno-semantic-interposition -fno-plt)
target_link_options(xcopy-core PRIVATE LINKER:-Bsymbolic-functions LINKER:-z,nodelete)
xcopy_inline_across_files(xcopy-core)

# The same library, built to count its work, for the test of how that grows with a request.
if(XCOPY_TOOLS AND XCOPY_TESTS)
  add_library(xcopy-counted-core SHARED)
  xcopy_add_counted_sources(xcopy-counted-core xcopy-core xcopy-base)
  target_link_libraries(xcopy-counted-core PRIVATE $<TARGET_PROPERTY:xcopy-core,LINK_LIBRARIES>)
endif()
