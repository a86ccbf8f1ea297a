find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3 REQUIRED)

add_library(clinker_runner STATIC arguments.cpp bench.cpp job.cpp print.cpp profile.cpp
  tune/builder.cpp tune/catalog.cpp tune/duel.cpp tune/search.cpp tune/tune.cpp)
target_include_directories(clinker_runner PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(clinker_runner PUBLIC clinker_runtime clinker_tensor_files
                      PRIVATE fmt::fmt-header-only nlohmann_json::nlohmann_json)

add_executable(clinker-run main.cpp)
target_link_libraries(clinker-run PRIVATE clinker_runner CLI11::CLI11)
# Parsing options takes no time, and optimizing CLI11 takes a lot.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
