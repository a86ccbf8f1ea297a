cmake_minimum_required(VERSION 3.22)
project(Classify LANGUAGES CXX)

find_package(Clinker REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(stb REQUIRED IMPORTED_TARGET stb)

set(MODELS "" CACHE PATH "The folder that holds resnet18.onnx")
if(NOT EXISTS "${MODELS}/resnet18.onnx")
  message(FATAL_ERROR "Run 'examples/fetch_model.py resnet18 FOLDER', and give -DMODELS=FOLDER.")
endif()
clinker_add_model(classifier classifier.clk INCLUDE_DIRECTORIES "${MODELS}")

add_executable(classify main.cpp ../grade/image.cpp)
target_compile_features(classify PRIVATE cxx_std_20)
target_link_libraries(classify PRIVATE classifier PkgConfig::stb)
