add_executable(clinker-opt Main.cpp)
target_link_libraries(clinker-opt PRIVATE clinker_frontend clinker_passes)
