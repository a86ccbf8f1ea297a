find_package(LLVM 19.1 REQUIRED CONFIG HINTS /usr/lib/llvm-19)
find_package(fmt REQUIRED)

# A library of the compiler, made of the C++ files in one folder.
function(clinker_compiler_library name folder)
  file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cpp")
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

clinker_compiler_library(clinker_support support LLVM fmt::fmt)
target_include_directories(clinker_support PUBLIC "${PROJECT_SOURCE_DIR}")
target_include_directories(clinker_support SYSTEM PUBLIC ${LLVM_INCLUDE_DIRS})

clinker_compiler_library(clinker_ir ir clinker_support)
