cmake_minimum_required(VERSION 3.29)
project(Tensorloom VERSION 0.1.0 LANGUAGES CXX)

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)

add_custom_target(programs)  # the editor and the command line
add_custom_target(tests)
add_custom_target(generated) # what clang-tidy needs before it can read the sources

add_subdirectory(engine)
add_subdirectory(app/short_spins)
add_subdirectory(app/cli)
add_subdirectory(bindings/python)
if(SKBUILD) # a wheel has no editor
  return()
endif()

enable_testing()
add_subdirectory(bindings/cpp)
add_subdirectory(ui)
add_subdirectory(app/editor)
add_subdirectory(tests)
include(cmake/Install.cmake)
