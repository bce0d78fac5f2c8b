xcopy_add_backend(cpu arrays.c backend.c buffers.c map.c)
target_link_libraries(xcopy-cpu PRIVATE xcopy-host)
