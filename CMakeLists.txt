cmake_minimum_required(VERSION 3.22)
project(Clinker VERSION 0.1.0 LANGUAGES C CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  if(NOT CMAKE_BUILD_TYPE)
    add_compile_options(-O2) # optimized, with assertions
  endif()
  add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)
endif()

add_subdirectory(runtime)
add_subdirectory(compiler)
add_subdirectory(passes)
add_subdirectory(tools/clinker-opt)
