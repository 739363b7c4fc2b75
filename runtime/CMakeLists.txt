find_package(dnnl CONFIG REQUIRED)

prune_sources(sources . graph timing)
prune_sources(kernels cpu)
set_source_files_properties(${kernels} PROPERTIES COMPILE_OPTIONS "-O3;-fno-trapping-math")
add_library(prune_runtime STATIC ${sources} ${kernels})
target_link_libraries(prune_runtime
  PUBLIC prune_options fmt::fmt Threads::Threads
  PRIVATE prune_blas DNNL::dnnl)
