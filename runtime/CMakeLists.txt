find_package(dnnl CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)

# All that no one device owns. The CUDA module links this too.
prune_sources(sources . graph kernels operators timing train)
add_library(prune_runtime_base STATIC ${sources})
target_link_libraries(prune_runtime_base
  PUBLIC prune_options fmt::fmt Threads::Threads
  PRIVATE OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})

prune_sources(sources cpu)
add_library(prune_runtime STATIC ${sources})
target_compile_options(prune_runtime PRIVATE $<IF:$<CONFIG:Release>,-O3,-O1> -fno-trapping-math)
# It stands in for Caffe, whose own loops are not vectorised.
set_source_files_properties(cpu/caffe_style.cpp PROPERTIES COMPILE_OPTIONS "-O2;-fno-tree-vectorize")
# Highway includes this one again for each instruction set.
set_source_files_properties(cpu/winograd_kernels.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(prune_runtime PUBLIC prune_runtime_base PRIVATE prune_blas DNNL::dnnl hwy::hwy)
