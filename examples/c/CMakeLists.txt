cmake_minimum_required(VERSION 3.18)
project(predict C)

set(EDGEKIT_DIR "" CACHE PATH "The folder with edgekit.cmake")
include("${EDGEKIT_DIR}/edgekit.cmake")

add_executable(predict predict.c)
target_link_libraries(predict PRIVATE edgekit::edgekit)
