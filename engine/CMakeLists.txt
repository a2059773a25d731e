# The two folders that see heavy libraries are built apart, so that nothing else can include them by accident.
tensorloom_sources(onnx_sources onnx)
add_library(engine_onnx OBJECT ${onnx_sources})
target_link_libraries(engine_onnx PRIVATE ONNX::onnx ONNX::onnx_proto protobuf::libprotobuf nlohmann_json::nlohmann_json)
target_precompile_headers(engine_onnx PRIVATE ${TENSORLOOM_STANDARD_HEADERS} <onnx/onnx_pb.h>)
if(TENSORLOOM_SANITIZES_THREADS)
  # Protobuf would add a member to each message, which the prebuilt libonnx lacks.
  target_compile_options(engine_onnx PRIVATE -fno-sanitize=thread)
endif()

tensorloom_sources(compute_sources compute)
add_library(engine_compute OBJECT ${compute_sources})
target_link_libraries(engine_compute PRIVATE DNNL::dnnl Eigen3::Eigen hwy::hwy OpenMP::OpenMP_CXX)
if(TENSORLOOM_SANITIZES)
  # Kernels that are both checked and unoptimised are too slow for the tests that train.
  target_compile_options(engine_compute PRIVATE -O1)
endif()

tensorloom_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
list(REMOVE_ITEM sources ${onnx_sources} ${compute_sources})
add_library(engine STATIC ${sources})
target_link_libraries(engine PRIVATE engine_onnx engine_compute OpenMP::OpenMP_CXX ZLIB::ZLIB PkgConfig::Zip
                      PkgConfig::Icu PkgConfig::Pictures re2::re2 absl::strings nlohmann_json::nlohmann_json)
target_precompile_headers(engine PRIVATE ${TENSORLOOM_STANDARD_HEADERS})

# Highway includes each file of kernels once for each instruction set, so engine_compute is not batched.
tensorloom_batch(engine)
tensorloom_batch(engine_onnx)

foreach(target engine engine_onnx engine_compute)
  target_include_directories(${target} PUBLIC ${PROJECT_SOURCE_DIR})
  target_compile_definitions(${target} PUBLIC TENSORLOOM_VERSION="${PROJECT_VERSION}")
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=cheap>)
endforeach()

# The engine has no resource system, so `source` compiles `data` in, as the bytes that NAME.inc lists.
function(tensorloom_embed data source)
  file(READ ${data} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  cmake_path(GET data FILENAME name)
  file(CONFIGURE OUTPUT embedded/${name}.inc CONTENT "${bytes}")
  set_source_files_properties(${source} PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/embedded)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${data})
endfunction()
tensorloom_embed(training/data/digits.csv.gz training/built_in_data.cpp)
tensorloom_embed(export/web_page.html export/web_page.cpp)
tensorloom_embed(targets/onnxruntime/server.py targets/onnxruntime/onnxruntime_backend.cpp)
tensorloom_embed(targets/pytorch/train.py targets/pytorch/training_script.cpp)
tensorloom_embed(targets/popart/session.py targets/popart/script.cpp)
