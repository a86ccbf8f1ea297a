cmake_minimum_required(VERSION 3.22)
project(OptionPricing LANGUAGES CXX)

find_package(Clinker REQUIRED)

clinker_add_model(asian asian.clk)

add_executable(option-pricing main.cpp)
target_link_libraries(option-pricing PRIVATE asian)
