cmake_minimum_required(VERSION 3.22)
project(Sentences LANGUAGES CXX)

find_package(Clinker REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET libutf8proc)

set(MODELS "" CACHE PATH "The folder that holds minilm.onnx")
if(NOT EXISTS "${MODELS}/minilm.onnx")
  message(FATAL_ERROR "Run 'examples/fetch_model.py minilm FOLDER', and give -DMODELS=FOLDER.")
endif()
clinker_add_model(encoder encoder.clk INCLUDE_DIRECTORIES "${MODELS}")

add_executable(similarity main.cpp tokenizer.cpp)
target_compile_features(similarity PRIVATE cxx_std_20)
target_link_libraries(similarity PRIVATE encoder PkgConfig::utf8proc)
