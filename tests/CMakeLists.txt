find_package(GTest CONFIG REQUIRED)
find_package(rapidcheck CONFIG REQUIRED)
find_package(JPEG REQUIRED)
find_package(PNG REQUIRED)
find_package(ZLIB REQUIRED)

# Tests spend their time in the compiler and in the libraries under test, not in their own code.
set(CMAKE_CXX_FLAGS_RELEASE "-O0")

add_library(prune_test_options INTERFACE)
target_link_libraries(prune_test_options INTERFACE prune_proto GTest::gmock rapidcheck OpenMP::OpenMP_CXX)

prune_sources(sources support)
add_library(prune_test_support STATIC ${sources})
target_link_libraries(prune_test_support PUBLIC prune_test_options)
target_precompile_headers(prune_test_support PRIVATE
  <gmock/gmock.h> <gtest/gtest.h> <rapidcheck.h> <fmt/format.h>
  <algorithm> <cmath> <filesystem> <fstream> <future> <map> <numeric> <span> <variant>)
# The oracle is the exception.
set_source_files_properties(support/reference.cpp PROPERTIES COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
# Without this, ccache cannot cache a file that uses a precompiled header.
target_compile_options(prune_test_options INTERFACE $<$<CXX_COMPILER_ID:GNU>:-fpch-preprocess>)

# Gives `target` the support library, and the same flags, so that it can share its precompiled header.
function(prune_use_test_support target)
  target_link_libraries(${target} PRIVATE prune_test_support)
  target_precompile_headers(${target} REUSE_FROM prune_test_support)
  target_compile_options(${target} PRIVATE -fPIC)
  target_compile_definitions(${target} PRIVATE PRUNE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
endfunction()

# Makes FOLDER_tests from the sources in `folder`, if it has any, and links it with the libraries named.
function(prune_add_tests folder)
  prune_sources(sources ${folder})
  if(NOT sources)
    return()
  endif()
  add_executable(${folder}_tests ${sources})
  prune_use_test_support(${folder}_tests)
  target_link_libraries(${folder}_tests PRIVATE ${ARGN} GTest::gmock_main)
  add_test(NAME ${folder} COMMAND ${folder}_tests --gtest_brief=1)
  set_tests_properties(${folder} PROPERTIES RUN_SERIAL ON)  # It uses every core.
endfunction()

# What every device must pass. A program that links it instantiates DeviceTest with its own factory.
prune_sources(sources runtime/device_suite)
add_library(prune_device_suite OBJECT ${sources})
prune_use_test_support(prune_device_suite)

prune_add_tests(runtime prune_device_suite)
add_subdirectory(cuda)
prune_add_tests(proto PNG::PNG JPEG::JPEG ZLIB::ZLIB ${LMDB_LIBRARY})
prune_add_tests(reconstruct prune_reconstruct)
prune_add_tests(prune prune_core ZLIB::ZLIB)
if(TARGET prune_tests)
  set(program $<TARGET_FILE:prune>)
  if(CMAKE_CROSSCOMPILING_EMULATOR)
    list(JOIN CMAKE_CROSSCOMPILING_EMULATOR "' '" emulator)
    file(GENERATE OUTPUT emulated-prune CONTENT "#!/bin/sh\nexec '${emulator}' '${program}' \"$@\"\n"
      FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE)
    set(program ${CMAKE_CURRENT_BINARY_DIR}/emulated-prune)
  endif()
  target_compile_definitions(prune_tests PRIVATE PRUNE_PROGRAM="${program}")
  add_dependencies(prune_tests prune)
endif()

add_subdirectory(fuzz)

add_test(NAME package COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/check.sh ${PROJECT_BINARY_DIR})
# Gives clang-tidy the examples' flags.
add_library(prune_package_examples OBJECT EXCLUDE_FROM_ALL package/example.cpp package/released_program.cpp)
target_link_libraries(prune_package_examples PRIVATE prune_options)
set_target_properties(prune_package_examples PROPERTIES UNITY_BUILD OFF)

if(ONNX_RUNTIME_HEADERS)
  add_library(prune_pretend_provider MODULE peers/pretend_provider.cpp)
  target_include_directories(prune_pretend_provider SYSTEM PRIVATE ${ONNX_RUNTIME_HEADERS})
  target_link_libraries(prune_pretend_provider PRIVATE prune_options ${CMAKE_DL_LIBS})
  set_target_properties(prune_pretend_provider PROPERTIES
    OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY pretend_provider UNITY_BUILD OFF)
endif()
add_test(NAME peers COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/peers/run $<TARGET_FILE:prune>)
# These take longest, and their networks are too small for threads to pay, so they run side by side.
set(beside_others SKIP_RETURN_CODE 77 ENVIRONMENT OMP_NUM_THREADS=1 COST 100)
set_tests_properties(peers PROPERTIES ${beside_others})

if(TARGET prune_python)
  add_test(NAME python COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/python/run ${PROJECT_BINARY_DIR}/python)
  set_tests_properties(python PROPERTIES ${beside_others})
endif()

find_package(Python3 REQUIRED COMPONENTS Interpreter)
add_test(NAME scripts
  COMMAND Python3::Interpreter -B -m unittest discover -s tests/scripts -p "*_test.py"
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
