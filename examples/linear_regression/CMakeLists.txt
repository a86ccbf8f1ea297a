cmake_minimum_required(VERSION 3.22)
project(LinearRegression LANGUAGES CXX)

find_package(Clinker REQUIRED)

clinker_add_model(line line.clk)

add_executable(linear-regression main.cpp)
target_link_libraries(linear-regression PRIVATE line)
