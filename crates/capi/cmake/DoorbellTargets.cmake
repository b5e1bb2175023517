# Doorbell::shared and Doorbell::static, from the folders that the including file has found.
foreach(kind STATIC SHARED)
  string(TOLOWER "Doorbell::${kind}" target)
  string(REPLACE "doorbell::" "Doorbell::" target "${target}")
  if(NOT TARGET ${target})
    add_library(${target} ${kind} IMPORTED)
    set_target_properties(${target} PROPERTIES
      IMPORTED_LOCATION "${_doorbell_libraries}/${CMAKE_${kind}_LIBRARY_PREFIX}doorbell_c${CMAKE_${kind}_LIBRARY_SUFFIX}"
      INTERFACE_INCLUDE_DIRECTORIES "${_doorbell_include}")
  endif()
endforeach()

if(WIN32)
  set_target_properties(Doorbell::shared PROPERTIES IMPORTED_IMPLIB "${_doorbell_libraries}/doorbell_c.dll.lib")
  target_link_libraries(Doorbell::static INTERFACE ntdll userenv ws2_32 bcrypt)
else()
  if(NOT _doorbell_has_soname)
    set_target_properties(Doorbell::shared PROPERTIES IMPORTED_NO_SONAME TRUE)
  endif()
  target_link_libraries(Doorbell::static INTERFACE pthread m ${CMAKE_DL_LIBS})
endif()
