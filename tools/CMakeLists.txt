add_subdirectory(cli)
add_subdirectory(bench)
add_subdirectory(conform)
