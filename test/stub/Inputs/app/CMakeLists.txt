cmake_minimum_required(VERSION 3.22)
project(App LANGUAGES C)

find_package(Clinker 0.1 REQUIRED)
clinker_add_model(gate "${MODELS}/gate.clk" INCLUDE_DIRECTORIES "${MODELS}/library")
clinker_add_model(odd "${MODELS}/2d-model.clk" NAMESPACE app::odd TARGETS cpu generic
                  DEFINITIONS K=1)
target_compile_options(gate PUBLIC -Wall -Wextra -Wpedantic -Werror)
target_compile_options(odd PUBLIC -Wall -Wextra -Wpedantic -Werror)

add_executable(from-cxx main.cpp)
target_link_libraries(from-cxx PRIVATE gate odd)

add_executable(from-c main.c)
set_target_properties(from-c PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF)
target_link_libraries(from-c PRIVATE gate)
