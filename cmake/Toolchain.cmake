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
