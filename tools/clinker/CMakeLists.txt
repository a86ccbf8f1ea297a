find_package(CLI11 REQUIRED)

add_executable(clinker Compare.cpp Compile.cpp Drawing.cpp Explain.cpp Main.cpp Runner.cpp Trace.cpp
                       Tune.cpp)
target_compile_definitions(clinker PRIVATE CLINKER_VERSION="${PROJECT_VERSION}")
target_link_libraries(clinker PRIVATE clinker_check clinker_frontend clinker_passes clinker_stub
                                      CLI11::CLI11)
add_dependencies(clinker clinker-run)
set_source_files_properties(Main.cpp PROPERTIES COMPILE_OPTIONS -O0) # CLI11 is slow to optimize
