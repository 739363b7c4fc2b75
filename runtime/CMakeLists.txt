find_package(dnnl CONFIG REQUIRED)

# All that no one device owns. The CUDA module links this too.
prune_sources(sources . graph engine timing)
add_library(prune_engine STATIC ${sources})
target_link_libraries(prune_engine
  PUBLIC prune_options fmt::fmt Threads::Threads
  PRIVATE OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})

prune_sources(sources cpu)
add_library(prune_runtime STATIC ${sources} cuda/loader.cpp)
target_compile_definitions(prune_runtime PRIVATE PRUNE_INSTALL_PREFIX="${CMAKE_INSTALL_PREFIX}")
target_compile_options(prune_runtime PRIVATE -O3 -fno-trapping-math)
target_link_libraries(prune_runtime PUBLIC prune_engine PRIVATE prune_blas DNNL::dnnl)
