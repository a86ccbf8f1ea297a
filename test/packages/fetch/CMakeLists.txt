# The C99 example in APP, with Clinker from the git repository at URL.
cmake_minimum_required(VERSION 3.22)
project(Fetcher LANGUAGES C CXX)

include(FetchContent)
FetchContent_Declare(Clinker GIT_REPOSITORY "${URL}" GIT_TAG origin/HEAD)
FetchContent_MakeAvailable(Clinker)

clinker_add_model(loudness "${APP}/loudness.clk")
add_executable(meter "${APP}/main.c")
target_link_libraries(meter PRIVATE loudness)
