prune_sources(sources .)
add_library(prune_reconstruct STATIC ${sources})
target_compile_options(prune_reconstruct PRIVATE $<IF:$<CONFIG:Release>,-O3,-O1> -fno-trapping-math)
target_link_libraries(prune_reconstruct PUBLIC prune_options OpenMP::OpenMP_CXX PRIVATE prune_blas ${LAPACKE_LIBRARY})
