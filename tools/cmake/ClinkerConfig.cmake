# What find_package(Clinker) reads, in a build folder or an install. It defines clinker_add_model,
# the library Clinker::runtime and, unless only the runtime was built, the program Clinker::clinker.

# A stub is C++, even where the application is C.
if(NOT CMAKE_CXX_COMPILER_LOADED)
  enable_language(CXX)
endif()

include(CMakeFindDependencyMacro)
find_dependency(OpenCL)
find_dependency(Threads)

include("${CMAKE_CURRENT_LIST_DIR}/ClinkerTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/ClinkerAddModel.cmake")
