cmake_minimum_required(VERSION 3.22)
project(fetch LANGUAGES C)

include(FetchContent)
FetchContent_Declare(xcopy GIT_REPOSITORY ${URL} GIT_TAG main)
FetchContent_MakeAvailable(xcopy)

add_executable(in-c ../../abi/client.c)
target_link_libraries(in-c PRIVATE xcopy::core)
