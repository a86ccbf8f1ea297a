cmake_minimum_required(VERSION 3.22)
project(Chain LANGUAGES CXX)

find_package(Clinker REQUIRED)
find_package(CLBlast REQUIRED)

clinker_add_model(exposure exposure.clk)

add_executable(chain main.cpp)
target_compile_definitions(chain PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_link_libraries(chain PRIVATE exposure clblast)
