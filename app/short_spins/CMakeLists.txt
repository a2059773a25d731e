add_library(short_spins SHARED short_spins.cpp)
set_target_properties(short_spins PROPERTIES OUTPUT_NAME tensorloom_short_spins)

# CMake would put a linked target before its siblings' dependencies; only the standard libraries come after those.
function(tensorloom_link_short_spins program)
  get_target_property(folder short_spins BINARY_DIR)
  set(CMAKE_CXX_STANDARD_LIBRARIES "-Wl,--no-as-needed -L\"${folder}\" -ltensorloom_short_spins" PARENT_SCOPE)
  set_property(TARGET ${program} APPEND PROPERTY BUILD_RPATH ${folder})
  add_dependencies(${program} short_spins)
endfunction()
