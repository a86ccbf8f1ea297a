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

clinker_add_model(workloads interfaces.clk)
add_executable(interfaces interfaces.cpp)
target_link_libraries(interfaces PRIVATE workloads)
