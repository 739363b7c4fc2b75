find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)

add_library(prune_core_options INTERFACE)
target_compile_definitions(prune_core_options INTERFACE PRUNE_VERSION="${PROJECT_VERSION}")
target_link_libraries(prune_core_options INTERFACE
  prune_runtime prune_proto prune_reconstruct nlohmann_json::nlohmann_json yaml-cpp CLI11::CLI11)

find_path(ONNX_RUNTIME_HEADERS onnxruntime_c_api.h HINTS ${PROJECT_SOURCE_DIR}/build/headers
  PATH_SUFFIXES onnxruntime onnxruntime/core/session)
if(ONNX_RUNTIME_HEADERS)
  target_include_directories(prune_core_options SYSTEM INTERFACE ${ONNX_RUNTIME_HEADERS})
  target_compile_definitions(prune_core_options INTERFACE PRUNE_ONNX_RUNTIME)
else()
  message(WARNING "onnxruntime_c_api.h was not found, so models cannot be timed in ONNX Runtime")
endif()

find_path(OPENVINO_HEADERS openvino/c/openvino.h HINTS ${PROJECT_SOURCE_DIR}/build/headers)
if(OPENVINO_HEADERS)
  target_include_directories(prune_core_options SYSTEM INTERFACE ${OPENVINO_HEADERS})
  target_compile_definitions(prune_core_options INTERFACE PRUNE_OPENVINO)
else()
  message(WARNING "openvino/c/openvino.h was not found, so models cannot be timed in OpenVINO")
endif()
# Those headers define names as short as OK.
set_source_files_properties(latency/openvino.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

prune_sources(sources commands recipe report)
add_library(prune_unhurried OBJECT ${sources})
target_link_libraries(prune_unhurried PRIVATE prune_core_options)

prune_sources(sources calibrate check compress context evaluate evaluate/layouts explain finetune inputs
  labels latency measure methods outlines plan race rebuild surgery surgery/placements survey)
add_library(prune_core STATIC ${sources} $<TARGET_OBJECTS:prune_unhurried>)
target_link_libraries(prune_core PUBLIC prune_core_options)

prune_sources(sources cli)
add_executable(prune ${sources})
target_link_libraries(prune PRIVATE prune_core)

# Parsing flags and writing reports take no time to run, and most of the time to optimise.
foreach(target prune_unhurried prune)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O0>)
endforeach()

# The program finds shipped files at ../share/prune, in the build tree as when installed.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/prune)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/recipes ${PROJECT_BINARY_DIR}/share/prune/recipes SYMBOLIC)

if(PRUNE_PYTHON)
  add_subdirectory(python)
endif()
if(NOT SKBUILD)
  include(install.cmake)
endif()
