tensorloom_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
add_library(api OBJECT ${sources})
target_link_libraries(api PUBLIC engine)
tensorloom_batch(api)

# What is installed: the API's one header, and a library that shows nothing else of the engine.
add_library(engine_api SHARED)
add_library(Tensorloom::engine ALIAS engine_api)
target_link_libraries(engine_api PRIVATE api)
target_link_options(engine_api PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_compile_features(engine_api INTERFACE cxx_std_20)
target_sources(engine_api INTERFACE FILE_SET HEADERS FILES tensorloom.h)
set_target_properties(engine_api PROPERTIES OUTPUT_NAME tensorloom EXPORT_NAME engine SOVERSION 0)
