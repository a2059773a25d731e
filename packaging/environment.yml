# Everything that building, testing and linting needs. `./dev` remakes its environment when this changes.
channels: [conda-forge, nodefaults]
dependencies:
  # Toolchain
  - cxx-compiler
  - gxx=15
  - cmake
  - ninja
  - ccache
  - mold
  - pkg-config
  - patchelf
  # Libraries
  - qt6-main=6.12
  - libgl-devel
  - libonnx=1.22
  - libprotobuf
  - eigen=5
  - onednn=3.13
  - graphviz=14
  - cli11
  - nlohmann_json
  - zlib
  - libzip
  - re2
  - icu
  - libhwy
  - libpng
  - libjpeg-turbo
  - libsndfile
  - soxr
  # The Python package
  - nanobind
  - scikit-build-core
  - auditwheel
  - pytest
  - nbclient
  - ipykernel
  - pip
  # Tests and benchmarks; ONNX Runtime is an oracle and is never linked
  - rapidcheck
  - benchmark
  - python=3.11
  - onnx=1.22
  - onnxruntime=1.26=*cpu*
  # Lint
  - clang-tools=22
  - clang=22
  - ruff
  - mypy
  - shellcheck
