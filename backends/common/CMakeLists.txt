# What backends share on the host: reading lists, merging runs and clipping tiles.
add_library(xcopy-common STATIC lists.c tile.c)
target_include_directories(xcopy-common PUBLIC ${PROJECT_SOURCE_DIR}/backends)
target_link_libraries(xcopy-common PUBLIC xcopy::backend)
