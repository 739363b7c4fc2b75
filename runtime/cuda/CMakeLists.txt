find_package(CUDAToolkit 12 QUIET)
if(NOT CUDAToolkit_FOUND OR NOT TARGET CUDA::cublas)
  message(STATUS "Building without CUDA: found no toolkit of version 12 or later")
  return()
endif()

find_path(CUDNN_INCLUDE_DIR cudnn_version.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
find_library(CUDNN_LIBRARY cudnn HINTS ${CUDAToolkit_LIBRARY_DIR})
set(cudnn_version 0)
if(CUDNN_INCLUDE_DIR AND CUDNN_LIBRARY)
  file(STRINGS ${CUDNN_INCLUDE_DIR}/cudnn_version.h lines REGEX "^#define CUDNN_(MAJOR|MINOR) ")
  string(REGEX MATCHALL "[0-9]+" numbers "${lines}")
  list(JOIN numbers . cudnn_version)
endif()
# JetPack 6 has 9.3.
if(cudnn_version VERSION_LESS 9.3 OR cudnn_version VERSION_GREATER_EQUAL 10)
  message(STATUS "Building without CUDA: found no cuDNN 9 of version 9.3 or later")
  return()
endif()
set(PRUNE_CUDNN_VERSION ${cudnn_version} PARENT_SCOPE)
message(STATUS "Building with CUDA ${CUDAToolkit_VERSION} and cuDNN ${cudnn_version}")

if(NOT CMAKE_CUDA_COMPILER)
  set(CMAKE_CUDA_COMPILER ${CUDAToolkit_NVCC_EXECUTABLE})
endif()
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  # Later GPUs compile the PTX of 9.0, and Jetson Orin that of 8.0.
  set(CMAKE_CUDA_ARCHITECTURES 75-real 80 90)
endif()
enable_language(CUDA)
set(CMAKE_CUDA_STANDARD 20)
if(CMAKE_VERSION VERSION_LESS 3.25.2)  # These do not know that nvcc has C++20.
  set(CMAKE_CUDA20_STANDARD_COMPILE_OPTION -std=c++20)
  set(CMAKE_CUDA20_EXTENSION_COMPILE_OPTION -std=c++20)
endif()
set(CMAKE_CUDA_FLAGS_RELEASE "-O2")

# All but the kernels, the CUDA runtime and cuBLAS, which the tests replace.
prune_sources(sources .)
add_library(prune_cuda_host OBJECT ${sources})
target_include_directories(prune_cuda_host SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS} ${CUDNN_INCLUDE_DIR})
target_link_libraries(prune_cuda_host PUBLIC prune_runtime_base ${CMAKE_DL_LIBS})

add_library(prune_cuda MODULE launch.cu)
target_compile_options(prune_cuda PRIVATE
  --expt-relaxed-constexpr $<$<BOOL:${PRUNE_WERROR}>:--Werror=all-warnings>)
target_link_libraries(prune_cuda PRIVATE prune_cuda_host)
if(SKBUILD)
  # See module_entry.
  set(needs ${CMAKE_CURRENT_BINARY_DIR}/libprune_cuda.needs)
  file(WRITE ${needs} "libcublas.so.${CUDAToolkit_VERSION_MAJOR}\nlibcudnn.so.9\n")
  install(FILES ${needs} DESTINATION lib/prune COMPONENT cuda)
else()
  target_link_libraries(prune_cuda_host PUBLIC ${CUDNN_LIBRARY})
  target_link_libraries(prune_cuda PRIVATE CUDA::cublas)
  target_link_options(prune_cuda PRIVATE LINKER:--no-undefined)
endif()
# The new tags make the search path a RUNPATH, which yields to LD_LIBRARY_PATH.
target_link_options(prune_cuda PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  LINKER:--enable-new-dtags)
set_target_properties(prune_cuda PROPERTIES
  # Otherwise the path ends in an empty entry, which means the current folder.
  BUILD_WITH_INSTALL_RPATH ON
  CUDA_RUNTIME_LIBRARY Static
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/prune
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
install(TARGETS prune_cuda LIBRARY DESTINATION lib/prune COMPONENT cuda)
add_dependencies(prune prune_cuda)
