# Only run.py builds this, in a build folder of its own.
add_executable(fuzz-parsers EXCLUDE_FROM_ALL Parsers.cpp)
target_link_libraries(fuzz-parsers PRIVATE clinker_frontend)
target_link_options(fuzz-parsers PRIVATE -fsanitize=fuzzer)

if(CMAKE_CXX_FLAGS MATCHES "sanitize=address")
  # Clang's own library is not instrumented, and its headers must agree with it.
  target_compile_options(clinker_check PRIVATE -fno-sanitize=all -O0)
  set_target_properties(clinker_check PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
endif()
