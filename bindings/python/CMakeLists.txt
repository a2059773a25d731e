find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

tensorloom_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
nanobind_add_module(python_core NB_SUPPRESS_WARNINGS ${sources})
target_link_libraries(python_core PRIVATE command_line OpenMP::OpenMP_CXX)
# Nothing else is shown, so that no other library's protobuf or ONNX binds to ours.
target_link_options(python_core PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(python_core PROPERTIES OUTPUT_NAME _core INSTALL_RPATH_USE_LINK_PATH ON
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python/tensorloom)
tensorloom_batch(python_core)

if(SKBUILD)
  install(TARGETS python_core DESTINATION tensorloom)
else()
  # `./dev python` imports the package from the build folder.
  file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} tensorloom/*.py tensorloom/*.pyi tensorloom/py.typed)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/python/tensorloom)
  foreach(module IN LISTS modules)
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${PROJECT_BINARY_DIR}/python/${module} SYMBOLIC)
  endforeach()
  add_dependencies(tests python_core)
endif()
