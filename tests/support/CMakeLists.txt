add_library(xcopy-test-support STATIC support.c)
target_include_directories(xcopy-test-support PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_include_directories(xcopy-test-support SYSTEM PUBLIC ${XCOPY_CMOCKA_INCLUDE_DIR})
target_link_libraries(xcopy-test-support
  PUBLIC xcopy::core ${XCOPY_CMOCKA_LIBRARY} Threads::Threads)
