add_executable(check-opencl CheckOpenCL.cpp)
target_link_libraries(check-opencl PRIVATE clinker_check)
