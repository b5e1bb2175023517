# Installs Doorbell's C API, with a soname, a pkg-config file and a CMake package:
#
#   cargo build --release -p doorbell-capi
#   cmake -S crates/capi -B target/capi && cmake --build target/capi
#   cmake --install target/capi --prefix PREFIX
cmake_minimum_required(VERSION 3.20)
file(STRINGS ../../Cargo.toml version REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(Doorbell VERSION ${version} LANGUAGES C)

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)
include(DoorbellConfig.cmake)
get_target_property(static_library Doorbell::static IMPORTED_LOCATION)
get_target_property(shared_library Doorbell::shared IMPORTED_LOCATION)

if(CMAKE_EXECUTABLE_FORMAT STREQUAL "ELF")
  # Cargo's own shared library has no soname, so that programs can link it where it is built. This one is made from
  # the static library. SOVERSION changes only if frontends that are already built would break.
  set(has_soname TRUE)
  file(CONFIGURE OUTPUT header.c CONTENT "#include <doorbell.h>\n")
  add_library(doorbell_c SHARED "${CMAKE_CURRENT_BINARY_DIR}/header.c")
  set_target_properties(doorbell_c PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)
  target_link_libraries(doorbell_c PRIVATE -Wl,--whole-archive "${static_library}" -Wl,--no-whole-archive Doorbell::static)
  target_link_options(doorbell_c PRIVATE
    "LINKER:--gc-sections,--no-undefined,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/cmake/exports.map")
  install(TARGETS doorbell_c)
else()
  set(has_soname FALSE)
  install(FILES "${shared_library}" TYPE LIB)
  install(FILES "${shared_library}.lib" TYPE LIB OPTIONAL)
endif()
install(FILES "${static_library}" TYPE LIB)
install(FILES include/doorbell.h TYPE INCLUDE)

set(package "${CMAKE_INSTALL_LIBDIR}/cmake/Doorbell")
configure_package_config_file(cmake/DoorbellConfig.cmake.in package/DoorbellConfig.cmake
  INSTALL_DESTINATION "${package}" PATH_VARS CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_INCLUDEDIR)
write_basic_package_version_file(package/DoorbellConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/package/" DESTINATION "${package}")
install(FILES cmake/DoorbellTargets.cmake DESTINATION "${package}")

file(RELATIVE_PATH include_from_libraries "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
configure_file(cmake/doorbell.pc.in doorbell.pc @ONLY)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/doorbell.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
