cmake_minimum_required(VERSION 3.22)
project(NearestNeighbour LANGUAGES CXX)

find_package(Clinker REQUIRED)
add_subdirectory(../fashion_mnist/dataset dataset)

clinker_add_model(nearest nearest.clk)

add_executable(nearest-neighbour main.cpp)
target_link_libraries(nearest-neighbour PRIVATE nearest dataset)
