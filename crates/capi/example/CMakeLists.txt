cmake_minimum_required(VERSION 3.20)
project(frontend C CXX)
set(CMAKE_CXX_STANDARD 20)

find_package(Doorbell REQUIRED PATHS "${CMAKE_CURRENT_LIST_DIR}/..")
find_package(Threads REQUIRED)
find_package(Vulkan REQUIRED)

add_executable(frontend frontend.cpp)
target_link_libraries(frontend PRIVATE Doorbell::shared Threads::Threads Vulkan::Vulkan)

add_executable(calls calls.cpp)
target_link_libraries(calls PRIVATE Doorbell::static)

add_executable(driver driver.c)
target_link_libraries(driver PRIVATE Doorbell::shared)

find_package(X11)
if(X11_FOUND)
  add_executable(window window.cpp)
  target_link_libraries(window PRIVATE Doorbell::shared Vulkan::Vulkan X11::X11)
endif()
