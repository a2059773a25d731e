find_package(rapidcheck CONFIG REQUIRED)

add_library(test_support OBJECT EXCLUDE_FROM_ALL support/suites.cpp support/graphs.cpp support/meddler.cpp
                                            support/layers.cpp support/readers.cpp)
target_link_libraries(test_support PUBLIC engine Qt6::Test rapidcheck)
set_source_files_properties(support/suites.cpp PROPERTIES COMPILE_DEFINITIONS TENSORLOOM_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

find_package(Python3 REQUIRED COMPONENTS Interpreter)
execute_process(COMMAND ${Python3_EXECUTABLE} -c "import onnx; print(onnx.__path__[0], end='')"
                OUTPUT_VARIABLE onnx_package COMMAND_ERROR_IS_FATAL ANY)

set(environment QT_QPA_PLATFORM=offscreen OMP_WAIT_POLICY=passive
                TENSORLOOM_NODE_CASES=${onnx_package}/backend/test/data/node)
set(timeout 600)
if(TENSORLOOM_SANITIZES)
  set(timeout 1800)
  list(APPEND environment QTEST_FUNCTION_TIMEOUT=${timeout}000)
endif()
if(TENSORLOOM_SANITIZES_THREADS)
  # That sanitizer can follow neither OpenMP's threads nor those that Qt paints with.
  list(APPEND environment OMP_THREAD_LIMIT=1 QT_NO_GUI_THREADPOOL=1
       TSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/support/thread_sanitizer.supp)
endif()

# One executable for all suites under the given folders; each NAME_test.cpp is one CTest test.
function(tensorloom_test_program target)
  tensorloom_sources(sources ${ARGN})
  add_executable(${target} EXCLUDE_FROM_ALL ${sources})
  set_target_properties(${target} PROPERTIES AUTOMOC ON)
  target_link_libraries(${target} PRIVATE test_support)
  # Tests are not hot, and compile twice as fast unoptimised.
  target_compile_options(${target} PRIVATE -O0)
  target_precompile_headers(${target} PRIVATE ${TENSORLOOM_STANDARD_HEADERS} <QTest>)
  add_dependencies(tests ${target})
  add_dependencies(generated ${target}_autogen)

  list(FILTER sources INCLUDE REGEX "_test\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM suite)
    add_test(NAME ${suite} COMMAND ${target} ${suite})
    set_tests_properties(${suite} PROPERTIES TIMEOUT ${timeout} ENVIRONMENT "${environment}")
  endforeach()
endfunction()

tensorloom_test_program(engine-tests engine bindings end_to_end)
target_link_libraries(engine-tests PRIVATE api)
add_dependencies(engine-tests tensorloom-cli)

tensorloom_test_program(ui-tests ui)
target_link_libraries(ui-tests PRIVATE ui)

add_subdirectory(${PROJECT_SOURCE_DIR}/examples/api api_example EXCLUDE_FROM_ALL)
add_dependencies(tests train-spirals)
add_test(NAME api_example COMMAND train-spirals ${CMAKE_CURRENT_BINARY_DIR}/spirals.onnx)

add_executable(tensorloom-worker EXCLUDE_FROM_ALL differential/worker.cpp)
target_link_libraries(tensorloom-worker PRIVATE engine nlohmann_json::nlohmann_json)
add_dependencies(tests tensorloom-worker)
add_test(NAME generated_graphs COMMAND ${Python3_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/differential/fuzz.py
                                       $<TARGET_FILE:tensorloom-worker> --count 400 --jobs 1)
set_tests_properties(generated_graphs PROPERTIES TIMEOUT ${timeout} ENVIRONMENT "${environment}")

# A sanitizer's runtime has to be in the program itself.
if(NOT TENSORLOOM_SANITIZES)
  add_test(NAME python_package COMMAND ${Python3_EXECUTABLE} -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/python)
  set_tests_properties(python_package PROPERTIES TIMEOUT ${timeout} ENVIRONMENT "${environment};PYTHONPATH=${PROJECT_BINARY_DIR}/python")
endif()

add_subdirectory(fuzz)

find_package(benchmark CONFIG REQUIRED)
pkg_check_modules(Graphviz REQUIRED IMPORTED_TARGET libgvc libcgraph)
tensorloom_sources(sources benchmarks)
add_executable(tensorloom-benchmarks EXCLUDE_FROM_ALL ${sources})
# libonnx and Graphviz are what the benchmarks compare with.
target_link_libraries(tensorloom-benchmarks PRIVATE ui Qt6::Test benchmark::benchmark ONNX::onnx ONNX::onnx_proto
                      protobuf::libprotobuf PkgConfig::Graphviz)
target_precompile_headers(tensorloom-benchmarks PRIVATE ${TENSORLOOM_STANDARD_HEADERS})
