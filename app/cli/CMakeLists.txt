tensorloom_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_executable(tensorloom-cli ${sources})
target_link_libraries(tensorloom-cli PRIVATE engine CLI11::CLI11 nlohmann_json::nlohmann_json)
tensorloom_link_short_spins(tensorloom-cli)
# Nothing here is hot, and the two header-only libraries are slow to optimise.
target_compile_options(tensorloom-cli PRIVATE -O0)
target_precompile_headers(tensorloom-cli PRIVATE ${TENSORLOOM_STANDARD_HEADERS} <CLI/CLI.hpp> <nlohmann/json.hpp>)
tensorloom_batch(tensorloom-cli)
add_dependencies(programs tensorloom-cli)
