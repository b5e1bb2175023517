# Doorbell's C API for CMake. Build it with `cargo build --release -p doorbell-capi`, and then:
#
#   find_package(Doorbell REQUIRED PATHS <this folder>)
#   target_link_libraries(frontend PRIVATE Doorbell::shared)   # or Doorbell::static
#
# Set DOORBELL_LIBRARY_DIR if the libraries are not in the checkout's target/release.
set(DOORBELL_LIBRARY_DIR "${CMAKE_CURRENT_LIST_DIR}/../../target/release" CACHE PATH "Where cargo left doorbell_c")

foreach(kind STATIC SHARED)
  string(TOLOWER "Doorbell::${kind}" target)
  string(REPLACE "doorbell::" "Doorbell::" target "${target}")
  if(NOT TARGET ${target})
    add_library(${target} ${kind} IMPORTED)
    set_target_properties(${target} PROPERTIES
      IMPORTED_LOCATION "${DOORBELL_LIBRARY_DIR}/${CMAKE_${kind}_LIBRARY_PREFIX}doorbell_c${CMAKE_${kind}_LIBRARY_SUFFIX}"
      INTERFACE_INCLUDE_DIRECTORIES "${CMAKE_CURRENT_LIST_DIR}/include")
  endif()
endforeach()

if(WIN32)
  set_target_properties(Doorbell::shared PROPERTIES IMPORTED_IMPLIB "${DOORBELL_LIBRARY_DIR}/doorbell_c.dll.lib")
  target_link_libraries(Doorbell::static INTERFACE ntdll userenv ws2_32 bcrypt)
else()
  set_target_properties(Doorbell::shared PROPERTIES IMPORTED_NO_SONAME TRUE)
  target_link_libraries(Doorbell::static INTERFACE pthread m ${CMAKE_DL_LIBS})
endif()
