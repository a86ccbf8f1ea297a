cmake_minimum_required(VERSION 3.22)
project(FashionMnist LANGUAGES CXX)

find_package(Clinker REQUIRED)
add_subdirectory(dataset)

clinker_add_model(classifier classifier.clk)

add_executable(fashion-mnist main.cpp)
target_link_libraries(fashion-mnist PRIVATE classifier dataset)
