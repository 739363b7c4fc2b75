cmake_minimum_required(VERSION 3.25)
project(prune VERSION 0.1.0 LANGUAGES C CXX)

option(PRUNE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(PRUNE_WERROR "Treat compiler warnings as errors" OFF)
option(PRUNE_CUDA "Build the CUDA module, if a toolkit and cuDNN 9 are found" ON)
option(PRUNE_PYTHON "Build the Python module, if pybind11 is found" ${PROJECT_IS_TOP_LEVEL})

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2")
# Two more build types, for Clang: see scripts/sanitize and scripts/fuzz. Warnings are Release's job.
set(sanitizers "-w -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS")
set(CMAKE_CXX_FLAGS_SANITIZE "-O0 ${sanitizers}")
set(CMAKE_CXX_FLAGS_FUZZ "-O1 -gline-tables-only -fsanitize=fuzzer-no-link ${sanitizers}")
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# Keeps the OpenMP build of OpenBLAS ahead of whichever one the system has made its default.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME prune)

find_package(fmt REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(Threads REQUIRED)
find_package(OpenBLAS CONFIG REQUIRED HINTS /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/openblas-openmp/cmake/openblas)
find_library(LAPACKE_LIBRARY lapacke REQUIRED)
add_library(prune_blas INTERFACE)
target_include_directories(prune_blas SYSTEM INTERFACE ${OpenBLAS_INCLUDE_DIRS})
target_link_libraries(prune_blas INTERFACE ${OpenBLAS_LIBRARIES} OpenMP::OpenMP_CXX)

# What every target of ours is compiled with.
add_library(prune_options INTERFACE)
target_include_directories(prune_options INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(prune_options INTERFACE
  $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wpedantic -Wshadow -fno-math-errno -fno-semantic-interposition>
  $<$<AND:$<COMPILE_LANGUAGE:CXX>,$<BOOL:${PRUNE_WERROR}>>:-Werror>)
# fmt/core.h is the quicker header to compile, and from 11 on has fmt::format only on request.
if(fmt_VERSION VERSION_GREATER_EQUAL 11)
  target_compile_definitions(prune_options INTERFACE FMT_DEPRECATED_HEAVY_CORE)
endif()
# GCC 12 sees overlaps in std::string concatenation that are not there (its bug 105329).
target_compile_options(prune_options INTERFACE $<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict>)

# Sets `result` to the C++ sources in the named folders.
function(prune_sources result)
  list(TRANSFORM ARGN APPEND /*.cpp)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  set(${result} ${sources} PARENT_SCOPE)
endfunction()

add_subdirectory(runtime)
add_subdirectory(reconstruct)

# The rest spends its compile time on the same library headers, so its sources are compiled in batches.
if(NOT DEFINED CMAKE_UNITY_BUILD)
  set(CMAKE_UNITY_BUILD ON)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
endif()
add_subdirectory(proto)
add_subdirectory(prune)
# A wheel would have to carry all of Open MPI, and it must be the launcher's own.
if(NOT SKBUILD)
  add_subdirectory(runtime/mpi)
endif()
if(PRUNE_CUDA)
  add_subdirectory(runtime/cuda)
endif()
if(PRUNE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  set(CPACK_GENERATOR DEB TGZ)
  set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Makes trained CNNs smaller and faster, and measures whether they are")
  set(CPACK_PACKAGE_CONTACT "The prune project")
  set(CPACK_STRIP_FILES ON)
  # The CUDA module is a package of its own, since Debian does not have NVIDIA's libraries.
  set(CPACK_DEB_COMPONENT_INSTALL ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PRUNE_PACKAGE_NAME prune)
  set(CPACK_DEBIAN_PRUNE_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PRUNE_PACKAGE_DEPENDS libopenblas0-openmp)
  set(CPACK_DEBIAN_CUDA_PACKAGE_DEPENDS "prune (= ${PROJECT_VERSION})")
  include(CPack)
endif()
