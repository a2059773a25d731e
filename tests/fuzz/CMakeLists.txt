file(GLOB clang_runtimes $ENV{CONDA_PREFIX}/lib/clang/*/lib/linux /usr/lib/llvm-*/lib/clang/*/lib/linux)
find_library(LIBFUZZER clang_rt.fuzzer-x86_64 HINTS ${clang_runtimes})
if(NOT LIBFUZZER)
  return()
endif()

# The readers are compiled once more, with coverage, and take the place of the engine's own copies.
set(readers onnx/attribute_proto onnx/editor_state onnx/raw_data onnx/read_model onnx/tensor_proto onnx/type_proto
            onnx/view_state graph/structure_check shapes/inference shapes/input_types tensor/dim tensor/dim_text tensor/npy
            training/archives training/csv training/data_set training/table_text)
list(TRANSFORM readers REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/engine/\\1.cpp")
add_library(covered_readers OBJECT EXCLUDE_FROM_ALL ${readers})
set_target_properties(covered_readers PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
target_compile_options(covered_readers PRIVATE -fsanitize-coverage=trace-pc,trace-cmp)
target_link_libraries(covered_readers PRIVATE engine ONNX::onnx_proto nlohmann_json::nlohmann_json ZLIB::ZLIB PkgConfig::Zip)

add_executable(tensorloom-fuzzer EXCLUDE_FROM_ALL fuzzer.cpp)
target_link_libraries(tensorloom-fuzzer PRIVATE covered_readers test_support ${LIBFUZZER})
target_link_options(tensorloom-fuzzer PRIVATE LINKER:--wrap=__sanitizer_cov_trace_pc)
