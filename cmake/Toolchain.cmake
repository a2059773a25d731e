set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# -O2 compiles much faster than -O3; files with hot loops ask for vectorisation themselves.
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")

# Tensor sizes are signed, as in ONNX, and meet unsigned container sizes in most loops.
add_compile_options(-Wall -Wextra -Wno-sign-compare -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # These misfire on inlined standard containers, and differently at each optimisation level.
  add_compile_options(-Wno-maybe-uninitialized -Wno-dangling-reference -Wno-array-bounds -Wno-stringop-overflow
                      -Wno-free-nonheap-object)
endif()

string(FIND "${CMAKE_CXX_FLAGS_DEBUG}" -fsanitize found)
string(COMPARE NOTEQUAL ${found} -1 TENSORLOOM_SANITIZES)
string(FIND "${CMAKE_CXX_FLAGS_DEBUG}" -fsanitize=thread found)
string(COMPARE NOTEQUAL ${found} -1 TENSORLOOM_SANITIZES_THREADS)

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()
find_program(MOLD mold)
if(MOLD)
  set(CMAKE_LINKER_TYPE MOLD)
endif()

set(TENSORLOOM_STANDARD_HEADERS
    <algorithm> <array> <cmath> <expected> <filesystem> <format> <functional> <map> <memory> <mutex> <numeric>
    <optional> <random> <ranges> <set> <span> <stop_token> <string> <unordered_map> <unordered_set> <variant> <vector>)

# Sets `variable` to the sources and headers under the given folders.
function(tensorloom_sources variable)
  set(patterns "")
  foreach(folder IN LISTS ARGN)
    list(APPEND patterns ${folder}/*.cpp ${folder}/*.h)
  endforeach()
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${patterns})
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

# Compiles the target's sources a few at a time, since they share most of their headers and template instances. A batch
# holds files of one folder, so a new file disturbs no other folder's. Names that are private to a file must therefore
# differ within its folder.
function(tensorloom_batch target)
  set(batch_size 8)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cpp$")
  foreach(source IN LISTS sources)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE folder)
    cmake_path(GET folder PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER "${folder}" folder)
    list(APPEND files_of_${folder} ${source})
    list(LENGTH files_of_${folder} count)
    math(EXPR batch "(${count} - 1) / ${batch_size}")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}_${batch})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
endfunction()
