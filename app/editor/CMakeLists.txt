add_executable(tensorloom main.cpp)
target_link_libraries(tensorloom PRIVATE ui)
target_compile_options(tensorloom PRIVATE -O0)
add_dependencies(programs tensorloom)
