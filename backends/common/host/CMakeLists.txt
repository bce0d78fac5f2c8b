# Copies by the CPU, for the cpu and staged backends.
add_library(xcopy-host STATIC array.c blocks.c box.c columns.c convert.c isa.c isa_portable.c pass.c
  patches.c run.c shuffle.c tiles.c tiling.c views.c)
target_link_libraries(xcopy-host PUBLIC xcopy-common)
# Its loops are left to the vectoriser.
set_source_files_properties(convert.c PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")

if(CMAKE_SYSTEM_PROCESSOR MATCHES "^(x86_64|AMD64)$" AND CMAKE_SIZEOF_VOID_P EQUAL 8)
  target_sources(xcopy-host PRIVATE isa_avx2.c isa_avx512.c)
  target_compile_definitions(xcopy-host PRIVATE XC_HAVE_X86)
  set_source_files_properties(isa_avx2.c PROPERTIES COMPILE_OPTIONS -mavx2)
  set_source_files_properties(isa_avx512.c PROPERTIES
    COMPILE_OPTIONS "-mavx512bw;-mavx512vbmi")
endif()
