cmake_minimum_required(VERSION 3.22)
project(consumer LANGUAGES C CXX)

find_package(xcopy 1.0 REQUIRED)

add_executable(in-c ../../abi/client.c)
target_link_libraries(in-c PRIVATE xcopy::core)

add_executable(in-cxx main.cpp)
target_compile_options(in-cxx PRIVATE -Wall -Werror)
target_link_libraries(in-cxx PRIVATE xcopy::core)
