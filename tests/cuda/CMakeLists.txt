find_package(nlohmann_json CONFIG REQUIRED)

# Loads the module as the program does, so it builds, and reports its skips, with no toolkit.
add_executable(cuda_tests deployed_test.cpp gpu_test.cpp predictor_test.cpp shipped_profile.cpp)
prune_use_test_support(cuda_tests)
target_link_libraries(cuda_tests PRIVATE
  prune_device_suite prune_runtime nlohmann_json::nlohmann_json GTest::gmock_main)
add_test(NAME cuda COMMAND cuda_tests --gtest_brief=1)

if(NOT TARGET prune_cuda)
  return()
endif()
add_dependencies(cuda_tests prune_cuda)
# The rest needs cuDNN to rank engines with no GPU.
if(PRUNE_CUDNN_VERSION VERSION_LESS 9.8)
  return()
endif()

# Takes the place of the kernels, the CUDA runtime, cuBLAS, and whatever in cuDNN needs a GPU.
prune_sources(sources double)
add_library(prune_cuda_double OBJECT ${sources})
target_compile_options(prune_cuda_double PRIVATE -O2)
target_link_libraries(prune_cuda_double PUBLIC prune_cuda_host)
foreach(call CreateDescriptor DestroyDescriptor SetAttribute GetAttribute)
  target_link_options(prune_cuda_double INTERFACE LINKER:--wrap=cudnnBackend${call})
endforeach()

add_executable(cuda_double_tests
  conditions_test.cpp cuda_device_test.cpp deployed_test.cpp strictness_test.cpp shipped_profile.cpp
  threads_test.cpp)
prune_use_test_support(cuda_double_tests)
target_link_libraries(cuda_double_tests PRIVATE
  prune_cuda_double prune_cuda_host prune_device_suite prune_runtime nlohmann_json::nlohmann_json GTest::gmock_main)
add_test(NAME cuda_double COMMAND cuda_double_tests --gtest_brief=1)

# Beside a driver's library, cuDNN compiles kernels as it does for a GPU. The toolkit's stub is such
# a library, and many containers have one and no GPU.
if(CUDA_cuda_driver_LIBRARY)
  file(CREATE_LINK ${CUDA_cuda_driver_LIBRARY} ${CMAKE_CURRENT_BINARY_DIR}/libcuda.so.1 SYMBOLIC)
  add_test(NAME cuda_beside_a_driver COMMAND cuda_tests --gtest_brief=1 --gtest_filter=*Predict*)
  add_test(NAME cuda_double_beside_a_driver
    COMMAND cuda_double_tests --gtest_brief=1 --gtest_filter=*Compil*/0:*Lists*/0)
  set_tests_properties(cuda_beside_a_driver cuda_double_beside_a_driver PROPERTIES
    ENVIRONMENT_MODIFICATION LD_LIBRARY_PATH=path_list_prepend:${CMAKE_CURRENT_BINARY_DIR})
endif()
