cmake_minimum_required(VERSION 3.22)
project(Average LANGUAGES CXX)

find_package(Clinker REQUIRED)

clinker_add_model(average average.clk MODULE NAMESPACE average) # libaverage.so
