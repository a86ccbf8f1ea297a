# clinker_add_model(<target> <model>
#                   [DEFINITIONS <name>=<value>...]    sizes and dtype parameters to fix
#                   [TARGETS <generic|nvidia|cpu>...]  by default, all
#                   [INCLUDE_DIRECTORIES <folder>...]  where imports are looked for
#                   [NAMESPACE <namespace>]            by default, clinker::models::<model's name>
#                   [CONSTANTS <input>=<file>...]      inputs of an ONNX model to fix
#                   [PRECISION <f32|f16>]              of ONNX models; by default, their own
#                   [GRAPH <graph>]                    by default, all
#                   [TUNING <file>]                    that clinker tune wrote
#                   [TUNING_DEVICE <text>]             whose lines to use, where it has several
#                   [TRACE [<name>...]]                a debug build; by default, of all values
#                   [MODULE])                          a library to load at run time, with the C API
#
# Makes a static library of a model, which is compiled again when any file that it reads changes.
# The variable CLINKER_COMPILER names another clinker to run, as a cross build needs.

cmake_policy(VERSION 3.22)

function(clinker_add_model target model)
  cmake_parse_arguments(PARSE_ARGV 2 arg "MODULE" "NAMESPACE;GRAPH;PRECISION;TUNING;TUNING_DEVICE"
                        "DEFINITIONS;TARGETS;INCLUDE_DIRECTORIES;CONSTANTS;TRACE")
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "clinker_add_model does not understand '${arg_UNPARSED_ARGUMENTS}'. After "
      "the model it takes DEFINITIONS, TARGETS, INCLUDE_DIRECTORIES, NAMESPACE, CONSTANTS, "
      "PRECISION, GRAPH, TUNING, TUNING_DEVICE, TRACE and MODULE.")
  endif()

  if(NOT CMAKE_CXX_COMPILER_LOADED)
    message(FATAL_ERROR "A model's stub is C++, even in a C application. Add CXX to the project's LANGUAGES.")
  endif()

  if(CLINKER_COMPILER)
    find_program(_clinker_found NAMES "${CLINKER_COMPILER}" NO_CACHE NO_CMAKE_FIND_ROOT_PATH REQUIRED)
    set(compiler "${_clinker_found}")
  elseif(TARGET Clinker::clinker AND NOT CMAKE_CROSSCOMPILING)
    set(compiler "$<TARGET_FILE:Clinker::clinker>")
  else()
    message(FATAL_ERROR "This Clinker has no compiler that runs on the build machine. Name one "
      "of the same version with -DCLINKER_COMPILER=/path/to/clinker.")
  endif()

  set(options "")
  foreach(definition IN LISTS arg_DEFINITIONS)
    list(APPEND options -D "${definition}")
  endforeach()
  foreach(kernel_target IN LISTS arg_TARGETS)
    list(APPEND options --target "${kernel_target}")
  endforeach()
  foreach(folder IN LISTS arg_INCLUDE_DIRECTORIES)
    cmake_path(ABSOLUTE_PATH folder NORMALIZE)
    list(APPEND options -I "${folder}")
  endforeach()
  foreach(constant IN LISTS arg_CONSTANTS)
    if(constant MATCHES "^([^=]+)=(.+\\.(npy|npz|safetensors))$")
      cmake_path(ABSOLUTE_PATH CMAKE_MATCH_2 NORMALIZE OUTPUT_VARIABLE file)
      set(constant "${CMAKE_MATCH_1}=${file}")
    endif()
    list(APPEND options --const "${constant}")
  endforeach()
  if(DEFINED arg_PRECISION)
    list(APPEND options --precision "${arg_PRECISION}")
  endif()
  if(DEFINED arg_NAMESPACE)
    list(APPEND options --namespace "${arg_NAMESPACE}")
  endif()
  if(DEFINED arg_GRAPH)
    list(APPEND options --graph "${arg_GRAPH}")
  endif()
  if(DEFINED arg_TUNING)
    cmake_path(ABSOLUTE_PATH arg_TUNING NORMALIZE)
    list(APPEND options --tuning "${arg_TUNING}")
  endif()
  if(DEFINED arg_TUNING_DEVICE)
    list(APPEND options --device "${arg_TUNING_DEVICE}")
  endif()
  if(DEFINED arg_TRACE OR TRACE IN_LIST arg_KEYWORDS_MISSING_VALUES)
    list(APPEND options --trace ${arg_TRACE})
  endif()

  cmake_path(ABSOLUTE_PATH model NORMALIZE)
  cmake_path(GET model STEM LAST_ONLY name)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.clinker")
  set(stub "${folder}/${name}.clk")
  add_custom_command(
    OUTPUT "${stub}.cpp" "${stub}.h"
    COMMAND "${compiler}" compile "${model}" -o "${folder}" --depfile "${stub}.d" ${options}
    DEPENDS "${model}" "${compiler}"
    DEPFILE "${stub}.d"
    COMMENT "Compiling the model ${name}"
    VERBATIM)

  if(arg_MODULE)
    add_library(${target} MODULE "${stub}.cpp" "${stub}.h")
    # The stub itself calls nothing that would bring the code for checkpoints in.
    target_link_options(${target} PRIVATE LINKER:--undefined=clinker_model_save)
  else()
    add_library(${target} STATIC "${stub}.cpp" "${stub}.h")
  endif()
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${folder}>")
  target_link_libraries(${target} PUBLIC Clinker::runtime)
  # The assembler includes a large model's data, and would not find it at link time.
  target_compile_options(${target} PRIVATE -fno-lto)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON
                                             ADDITIONAL_CLEAN_FILES "${folder}")
endfunction()
