add_library(prune_fuzzed_readers OBJECT readers.cpp fuzzer.cpp)
target_link_libraries(prune_fuzzed_readers PUBLIC prune_core)
target_compile_definitions(prune_fuzzed_readers PRIVATE PRUNE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_executable(fuzz_tests replay_test.cpp)
prune_use_test_support(fuzz_tests)
target_link_libraries(fuzz_tests PRIVATE prune_fuzzed_readers GTest::gmock_main)
add_test(NAME fuzz COMMAND fuzz_tests --gtest_brief=1)

if(CMAKE_BUILD_TYPE STREQUAL Fuzz)
  add_executable(fuzzer)
  target_link_libraries(fuzzer PRIVATE prune_fuzzed_readers)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
endif()
