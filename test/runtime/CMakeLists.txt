find_package(GTest)
find_package(OpenCL REQUIRED)
if(GTest_FOUND)
  add_executable(runtime-tests calls.cpp devices.cpp driver.cpp failures.cpp format.cpp samples.cpp)
  target_include_directories(runtime-tests PRIVATE "${PROJECT_SOURCE_DIR}")
  target_compile_definitions(runtime-tests PRIVATE CL_TARGET_OPENCL_VERSION=120)
  target_compile_options(runtime-tests PRIVATE -O0) # quicker to build
  target_link_libraries(runtime-tests PRIVATE clinker_runtime GTest::gtest_main ${CMAKE_DL_LIBS})
endif()

add_executable(batch-run batch.cpp)
target_compile_definitions(batch-run PRIVATE CL_TARGET_OPENCL_VERSION=120)
target_compile_options(batch-run PRIVATE -O0)
target_link_libraries(batch-run PRIVATE clinker_runner ${CMAKE_DL_LIBS})
