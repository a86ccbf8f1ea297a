cmake_minimum_required(VERSION 3.22)
project(Grade LANGUAGES CXX)

find_package(Clinker REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(stb REQUIRED IMPORTED_TARGET stb)

clinker_add_model(grade grade.clk)

add_executable(grade-image main.cpp image.cpp sample.cpp)
target_compile_features(grade-image PRIVATE cxx_std_20)
target_link_libraries(grade-image PRIVATE grade PkgConfig::stb)
