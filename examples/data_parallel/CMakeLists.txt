cmake_minimum_required(VERSION 3.22)
project(DataParallel LANGUAGES CXX)

find_package(Clinker REQUIRED)
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED)

clinker_add_model(curve curve.clk)

add_executable(data-parallel main.cpp)
target_link_libraries(data-parallel PRIVATE curve MPI::MPI_CXX)
