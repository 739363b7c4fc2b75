find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)

prune_sources(sources calibrate commands compress explain finetune plan recipe report setup surgery)
add_library(prune_core STATIC ${sources})
target_compile_definitions(prune_core PRIVATE
  PRUNE_VERSION="${PROJECT_VERSION}")
target_link_libraries(prune_core
  PUBLIC prune_runtime prune_proto prune_reconstruct nlohmann_json::nlohmann_json
  PRIVATE yaml-cpp)

prune_sources(command_line cli)
add_executable(prune ${command_line})
target_link_libraries(prune PRIVATE prune_core CLI11::CLI11)

# Parsing flags and writing reports take no time to run, and most of the time to optimise.
prune_sources(unhurried commands recipe report)
if(CMAKE_BUILD_TYPE STREQUAL Release)
  set_source_files_properties(${unhurried} ${command_line} PROPERTIES COMPILE_OPTIONS -O0)
endif()

# The program finds shipped files at ../share/prune, in the build tree as when installed.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/prune)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/recipes ${PROJECT_BINARY_DIR}/share/prune/recipes SYMBOLIC)

include(install.cmake)
