cmake_minimum_required(VERSION 3.22)
project(Loudness LANGUAGES C)

find_package(Clinker REQUIRED)

clinker_add_model(loudness loudness.clk)

add_executable(meter main.c)
set_target_properties(meter PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_link_libraries(meter PRIVATE loudness)
