cmake_minimum_required(VERSION 3.22)
project(Heat LANGUAGES CXX)

find_package(Clinker REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(stb REQUIRED IMPORTED_TARGET stb)

clinker_add_model(plate plate.clk)

add_executable(heat main.cpp)
target_link_libraries(heat PRIVATE plate PkgConfig::stb)
