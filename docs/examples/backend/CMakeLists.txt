cmake_minimum_required(VERSION 3.22)
project(xcopy-plain LANGUAGES C)

if(NOT TARGET xcopy::backend)
  find_package(xcopy 1.0 REQUIRED)
endif()

add_library(xcopy-plain MODULE plain.c)
target_link_libraries(xcopy-plain PRIVATE xcopy::backend)
set_target_properties(xcopy-plain PROPERTIES C_STANDARD 11 C_VISIBILITY_PRESET hidden)
