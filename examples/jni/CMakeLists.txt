cmake_minimum_required(VERSION 3.18)
project(classifier C)

set(EDGEKIT_DIR "" CACHE PATH "The folder with edgekit.cmake")
include("${EDGEKIT_DIR}/edgekit.cmake")

add_library(classifier SHARED classifier.c)
target_link_libraries(classifier PRIVATE edgekit::edgekit)

if(NOT ANDROID)  # The NDK has its own jni.h.
  set(JAVA_HOME "$ENV{JAVA_HOME}" CACHE PATH "The JDK")
  target_include_directories(classifier PRIVATE "${JAVA_HOME}/include" "${JAVA_HOME}/include/linux")
endif()
