# What building prune needs from conda-forge. It takes no root.
name: prune
channels: [conda-forge]
dependencies:
  - python=3.13 # ONNX Runtime has no wheels for the newest.
  - pip
  - c-compiler
  - cxx-compiler
  - pkg-config
  - cli11
  - fmt
  - libhwy
  - libjpeg-turbo
  - liblapacke
  - libonnx
  - libpng
  - libprotobuf
  - libtiff
  - libwebp-base
  - lmdb
  - nlohmann_json
  - onednn=*=omp*
  - openblas=*=openmp*
  - yaml-cpp
  - zlib
