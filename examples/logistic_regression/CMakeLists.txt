cmake_minimum_required(VERSION 3.22)
project(LogisticRegression LANGUAGES CXX)

find_package(Clinker REQUIRED)

clinker_add_model(logistic logistic.clk)

add_executable(logistic-regression main.cpp)
target_link_libraries(logistic-regression PRIVATE logistic)
