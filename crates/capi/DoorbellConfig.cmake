# Doorbell's C API for CMake, straight from the checkout. Build it with `cargo build --release -p doorbell-capi`, and then:
#
#   find_package(Doorbell REQUIRED PATHS <this folder>)
#   target_link_libraries(frontend PRIVATE Doorbell::shared)   # or Doorbell::static
#
# Set DOORBELL_LIBRARY_DIR if the libraries are not in the checkout's target/release.
set(DOORBELL_LIBRARY_DIR "${CMAKE_CURRENT_LIST_DIR}/../../target/release" CACHE PATH "Where cargo left doorbell_c")
set(_doorbell_libraries "${DOORBELL_LIBRARY_DIR}")
set(_doorbell_include "${CMAKE_CURRENT_LIST_DIR}/include")
set(_doorbell_has_soname FALSE)
include("${CMAKE_CURRENT_LIST_DIR}/cmake/DoorbellTargets.cmake")
