find_path(CLINKER_FMT_INCLUDE_DIR fmt/core.h REQUIRED)
find_path(CLINKER_XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
find_path(CLINKER_JSON_INCLUDE_DIR nlohmann/json.hpp REQUIRED)

# A library that applications link, made of the C++ files in one folder. fmt, xxHash and
# nlohmann/json are used as headers alone, so applications need none of them.
function(clinker_runtime_library name folder)
  file(GLOB sources CONFIGURE_DEPENDS "${folder}/*.cpp")
  add_library(${name} STATIC ${sources})
  set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_compile_features(${name} PUBLIC cxx_std_20)
  target_compile_definitions(${name} PRIVATE FMT_HEADER_ONLY)
  target_compile_options(${name} PRIVATE -ffunction-sections -fdata-sections)
  target_include_directories(${name} PRIVATE "${PROJECT_SOURCE_DIR}")
  target_include_directories(${name} SYSTEM PRIVATE "${CLINKER_XXHASH_INCLUDE_DIR}"
    "${CLINKER_FMT_INCLUDE_DIR}" "${CLINKER_JSON_INCLUDE_DIR}")
endfunction()

clinker_runtime_library(clinker_format format)

find_package(OpenCL REQUIRED)
find_package(Threads REQUIRED)
clinker_runtime_library(clinker_runtime .)
target_include_directories(clinker_runtime PUBLIC
  "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
  "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
# Every application carries this code, and little of its time is spent there.
set(small "$<$<NOT:$<CONFIG:Debug>>:-Os>")
target_compile_options(clinker_runtime PRIVATE "${small}")
set_source_files_properties(format/module_file.cpp format/module_validation.cpp
                            PROPERTIES COMPILE_OPTIONS "${small}")
target_link_libraries(clinker_runtime PUBLIC clinker_format OpenCL::OpenCL Threads::Threads)

if(NOT CLINKER_BUILD_COMPILER AND NOT CLINKER_BUILD_RUNNER)
  return()
endif()
find_library(CLINKER_DEFLATE_LIBRARY NAMES libdeflate.a deflate REQUIRED)
clinker_runtime_library(clinker_tensor_files format/tensors)
target_link_libraries(clinker_tensor_files PUBLIC clinker_format PRIVATE "${CLINKER_DEFLATE_LIBRARY}")
