find_package(LLVM 19.1 REQUIRED CONFIG HINTS /usr/lib/llvm-19)
find_package(fmt REQUIRED)

# A library of the compiler, made of the C++ files in one folder.
function(clinker_compiler_library name folder)
  file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cpp")
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
  if(NOT name STREQUAL clinker_support)
    target_precompile_headers(${name} REUSE_FROM clinker_support)
  endif()
endfunction()

# Defines `std::span<const EmbeddedFile> function()` in a target: the files below a folder, given
# from the repository's root, that match a pattern.
function(clinker_embed target function folder pattern)
  cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY "${PROJECT_SOURCE_DIR}")
  file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE "${folder}" "${folder}/${pattern}")
  list(TRANSFORM files PREPEND "${folder}/" OUTPUT_VARIABLE paths)
  set(script "${PROJECT_SOURCE_DIR}/compiler/support/Embed.cmake")
  set(output "${CMAKE_CURRENT_BINARY_DIR}/${function}.cpp")
  add_custom_command(
    OUTPUT "${output}"
    COMMAND "${CMAKE_COMMAND}" "-DFUNCTION=${function}" "-DFOLDER=${folder}" "-DFILES=${files}"
            "-DOUTPUT=${output}" -P "${script}"
    DEPENDS ${paths} "${script}"
    VERBATIM)
  target_sources(${target} PRIVATE "${output}")
endfunction()

clinker_compiler_library(clinker_support support LLVM fmt::fmt)
target_include_directories(clinker_support PUBLIC "${PROJECT_SOURCE_DIR}")
target_include_directories(clinker_support SYSTEM PUBLIC ${LLVM_INCLUDE_DIRS})

# Reading these takes half of a typical file's time.
target_precompile_headers(clinker_support PRIVATE
  <llvm/ADT/DenseMap.h> <llvm/ADT/DenseSet.h> <llvm/ADT/STLExtras.h> <llvm/ADT/StringExtras.h>
  <llvm/ADT/StringMap.h> <llvm/Support/Error.h> <fmt/core.h> <cmath> <functional> <map> <set> <variant>)

clinker_compiler_library(clinker_ir ir clinker_support)

clinker_compiler_library(clinker_codegen codegen clinker_ir)
clinker_embed(clinker_codegen helperTemplates templates *.cl)
clinker_compiler_library(clinker_schedule schedule clinker_codegen)
# libstdc++ 12 warns about its own stable_sort when Clang compiles it.
target_compile_options(clinker_codegen PUBLIC -Wno-deprecated-declarations)

find_library(CLINKER_CLANG_LIBRARY clang-cpp PATHS "${LLVM_LIBRARY_DIR}" NO_DEFAULT_PATH REQUIRED)
find_package(Threads REQUIRED)
clinker_compiler_library(clinker_check check "${CLINKER_CLANG_LIBRARY}" clinker_support
                         clinker_format Threads::Threads)
clinker_embed(clinker_check clangHeaders "${LLVM_LIBRARY_DIR}/clang/${LLVM_VERSION_MAJOR}/include"
              opencl-c-base.h)

# Only the classes that parse a model: the library's checker does not know current operator sets.
find_package(Protobuf REQUIRED)
find_library(CLINKER_ONNX_LIBRARY onnx_proto REQUIRED)
clinker_compiler_library(clinker_onnx onnx clinker_ir clinker_tensor_files
                         "${CLINKER_ONNX_LIBRARY}" protobuf::libprotobuf)
target_compile_definitions(clinker_onnx PRIVATE ONNX_ML=1 ONNX_NAMESPACE=onnx)
clinker_embed(clinker_onnx onnxFiles compiler/onnx/operators "*.clk")

clinker_compiler_library(clinker_frontend frontend clinker_check clinker_onnx)
clinker_embed(clinker_frontend libraryFiles compiler/stdlib "*.clk")

clinker_compiler_library(clinker_stub stub clinker_support clinker_format)
clinker_embed(clinker_stub stubTemplates templates/stub *.in)
