find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json 3 REQUIRED)

add_executable(clinker-run arguments.cpp bench.cpp job.cpp main.cpp print.cpp profile.cpp)
target_include_directories(clinker-run PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(clinker-run PRIVATE clinker_runtime clinker_tensor_files CLI11::CLI11
                                          fmt::fmt-header-only nlohmann_json::nlohmann_json)
# Parsing options takes no time, and optimizing CLI11 takes a lot.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0)
