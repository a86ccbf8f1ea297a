# Only run.py builds this, in a build folder of its own.
add_executable(fuzz-parsers EXCLUDE_FROM_ALL Parsers.cpp)
target_link_libraries(fuzz-parsers PRIVATE clinker_frontend)
target_link_options(fuzz-parsers PRIVATE -fsanitize=fuzzer)

if(CMAKE_CXX_FLAGS MATCHES "sanitize=address")
  # Clang's own library is not instrumented, and its headers must agree with it.
  target_compile_options(clinker_check PRIVATE -fno-sanitize=all -O0)
  # These nearly halve the time of the build.
  target_precompile_headers(clinker_ir PRIVATE <compiler/ir/Graph.h>)
  target_precompile_headers(clinker_frontend PRIVATE <compiler/frontend/Evaluator.h>)
  target_precompile_headers(clinker_schedule PRIVATE <compiler/schedule/Planner.h>)
  target_precompile_headers(clinker_passes PRIVATE <compiler/ir/Graph.h>)
endif()
