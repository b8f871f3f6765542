# include(edgekit.cmake), then target_link_libraries(your_target PRIVATE edgekit::edgekit).
# Beside this file are include/edgekit.h and <platform>/libedgekit.so.
include_guard(GLOBAL)

if(ANDROID)
  set(EDGEKIT_LIBRARY "${CMAKE_CURRENT_LIST_DIR}/android-${CMAKE_ANDROID_ARCH_ABI}/libedgekit.so")
else()
  string(TOLOWER "${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR}" EDGEKIT_PLATFORM)
  set(EDGEKIT_LIBRARY "${CMAKE_CURRENT_LIST_DIR}/${EDGEKIT_PLATFORM}/libedgekit.so")
endif()
if(NOT EXISTS "${EDGEKIT_LIBRARY}")
  message(FATAL_ERROR "edgekit has no ${EDGEKIT_LIBRARY}. Its Android ABIs are arm64-v8a, armeabi-v7a and x86_64.")
endif()

add_library(edgekit::edgekit SHARED IMPORTED GLOBAL)
set_target_properties(edgekit::edgekit PROPERTIES
  IMPORTED_LOCATION "${EDGEKIT_LIBRARY}"
  INTERFACE_INCLUDE_DIRECTORIES "${CMAKE_CURRENT_LIST_DIR}/include")
