include(${CMAKE_CURRENT_LIST_DIR}/xcopy-targets.cmake)
