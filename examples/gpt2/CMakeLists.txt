cmake_minimum_required(VERSION 3.22)
project(Gpt2 LANGUAGES CXX)

set(GPT2_FOLDER "" CACHE PATH "The folder with distilgpt2's model.safetensors and merges.txt")
if(NOT EXISTS "${GPT2_FOLDER}/model.safetensors" OR NOT EXISTS "${GPT2_FOLDER}/merges.txt")
  message(FATAL_ERROR "Download model.safetensors and merges.txt of distilbert/distilgpt2 from "
    "Hugging Face, and name their folder with -DGPT2_FOLDER=/path/to/folder.")
endif()

find_package(Clinker REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(pcre2 REQUIRED IMPORTED_TARGET libpcre2-8)

clinker_add_model(network gpt2.clk INCLUDE_DIRECTORIES "${GPT2_FOLDER}")
configure_file("${GPT2_FOLDER}/merges.txt" merges.txt COPYONLY)

add_executable(gpt2 main.cpp tokenizer.cpp)
target_compile_features(gpt2 PRIVATE cxx_std_20)
target_link_libraries(gpt2 PRIVATE network PkgConfig::pcre2)
