file(GLOB sources CONFIGURE_DEPENDS *.c config/*.c sparse/*.c)

add_library(xcopy-core SHARED ${sources})
add_library(xcopy::core ALIAS xcopy-core)
target_include_directories(xcopy-core PRIVATE .)
target_link_libraries(xcopy-core PUBLIC xcopy::backend PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(xcopy-core PROPERTIES
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR})

# Calls within the library go straight to their target, and threads that it starts can outlive it.
target_compile_options(xcopy-core PRIVATE -fno-semantic-interposition -fno-plt)
target_link_options(xcopy-core PRIVATE LINKER:-Bsymbolic-functions LINKER:-z,nodelete)

# A private copy of inih: Debian's shared one keeps its options in variables that any code may set.
find_path(XCOPY_INIH_INCLUDE_DIR ini.h REQUIRED)
find_library(XCOPY_INIH_LIBRARY libinih.a REQUIRED)
target_include_directories(xcopy-core SYSTEM PRIVATE ${XCOPY_INIH_INCLUDE_DIR})
target_link_libraries(xcopy-core PRIVATE ${XCOPY_INIH_LIBRARY})
target_link_options(xcopy-core PRIVATE LINKER:--exclude-libs,libinih.a)
