cmake_minimum_required(VERSION 3.22)
project(Stateful LANGUAGES C CXX)

find_package(Clinker REQUIRED)
add_compile_options(-Wall -Wextra -Wpedantic -Werror)
clinker_add_model(tally tally.clk TARGETS cpu generic)

add_executable(from-cxx main.cpp)
target_link_libraries(from-cxx PRIVATE tally)
add_executable(from-c main.c)
target_link_libraries(from-c PRIVATE tally)
