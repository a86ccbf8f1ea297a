# Makes Clinker usable from another project: from this build folder, from an install that can be
# moved, from a .deb, and by add_subdirectory or FetchContent.
include(CMakePackageConfigHelpers)
include(ClinkerAddModel.cmake)

set(exported clinker_runtime clinker_format)
set_target_properties(clinker_runtime PROPERTIES EXPORT_NAME runtime)
set_target_properties(clinker_format PROPERTIES EXPORT_NAME format)
add_library(Clinker::runtime ALIAS clinker_runtime)
if(TARGET clinker)
  list(APPEND exported clinker)
  add_executable(Clinker::clinker ALIAS clinker)
  set_target_properties(clinker clinker-opt PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()

# A project that builds Clinker as a part of itself does not install it.
if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

set(package_files ClinkerConfig.cmake ClinkerAddModel.cmake)
foreach(file IN LISTS package_files)
  configure_file(${file} "${PROJECT_BINARY_DIR}/${file}" COPYONLY)
endforeach()
set(version_file "${PROJECT_BINARY_DIR}/ClinkerConfigVersion.cmake")
write_basic_package_version_file("${version_file}" COMPATIBILITY SameMinorVersion)
export(TARGETS ${exported} NAMESPACE Clinker:: FILE "${PROJECT_BINARY_DIR}/ClinkerTargets.cmake")

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/Clinker")
install(TARGETS ${exported} EXPORT ClinkerTargets)
install(EXPORT ClinkerTargets NAMESPACE Clinker:: DESTINATION "${package_folder}")
install(FILES ${package_files} "${version_file}" DESTINATION "${package_folder}")
foreach(tool clinker-run clinker-opt)
  if(TARGET ${tool})
    install(TARGETS ${tool})
  endif()
endforeach()

install(DIRECTORY ../editor DESTINATION "${CMAKE_INSTALL_DATADIR}/clinker")

file(GLOB headers CONFIGURE_DEPENDS "${PROJECT_SOURCE_DIR}/runtime/include/clinker/*.h")
foreach(header IN LISTS headers)
  file(REAL_PATH "${header}" header) # dtype.h is a link to the compiler's
  install(FILES "${header}" DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/clinker")
endforeach()

file(RELATIVE_PATH pc_to_prefix "${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig" "${CMAKE_INSTALL_PREFIX}")
configure_file(clinker.pc.in clinker.pc @ONLY)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/clinker.pc"
        DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME clinker)
set(CPACK_PACKAGE_CONTACT "The Clinker project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Compiles tensor graphs to fused OpenCL kernels and a stub")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS ocl-icd-opencl-dev)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "pocl-opencl-icd | opencl-icd")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "graphviz, llvm-19-tools")
set(CPACK_OUTPUT_CONFIG_FILE "${PROJECT_BINARY_DIR}/CPackConfig.cmake")
include(CPack)
