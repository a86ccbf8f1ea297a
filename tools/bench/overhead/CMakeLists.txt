cmake_minimum_required(VERSION 3.22)
project(Overhead LANGUAGES CXX)

find_package(Clinker REQUIRED)
clinker_add_model(gate gate.clk)

add_executable(overhead overhead.cpp)
target_compile_definitions(overhead PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_link_libraries(overhead PRIVATE gate ${CMAKE_DL_LIBS})
target_link_options(overhead PRIVATE -s)

file(CONFIGURE OUTPUT empty.cpp CONTENT "int main() {}\n")
add_executable(empty "${CMAKE_CURRENT_BINARY_DIR}/empty.cpp")
target_link_options(empty PRIVATE -s)

add_library(timing OBJECT interfaces.cpp)
target_include_directories(timing PUBLIC .)
target_link_libraries(timing PUBLIC Clinker::runtime)

# ../interfaces.py writes these two files, for the workloads that it is given.
if(EXISTS "${PROJECT_BINARY_DIR}/graphs.cpp")
  add_executable(interfaces "${PROJECT_BINARY_DIR}/graphs.cpp")
  target_link_libraries(interfaces PRIVATE timing)
  include("${PROJECT_BINARY_DIR}/models.cmake")
endif()
