# What `cmake --install` and `cpack` deliver. Everything finds the rest from its own place, so the
# folders are fixed and the whole can be moved.

include(CMakePackageConfigHelpers)
find_package(Python3 REQUIRED COMPONENTS Interpreter)

# The library exports what its installed headers declare, and nothing else.
set(exports ${CMAKE_CURRENT_LIST_DIR}/exports.map)
add_library(prune_shared SHARED $<TARGET_OBJECTS:prune_core> $<TARGET_OBJECTS:prune_unhurried>)
add_library(prune::prune ALIAS prune_shared)
target_link_libraries(prune_shared PRIVATE prune_core)
target_link_options(prune_shared PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined)
target_compile_features(prune_shared INTERFACE cxx_std_17)
target_include_directories(prune_shared INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}> $<INSTALL_INTERFACE:include>)
set_target_properties(prune_shared PROPERTIES
  OUTPUT_NAME prune EXPORT_NAME prune SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib LINK_DEPENDS ${exports})

set(manual ${PROJECT_BINARY_DIR}/prune.1)
add_custom_command(OUTPUT ${manual}
  COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/scripts/packaging/make_manual.py $<TARGET_FILE:prune> ${manual}
  DEPENDS prune ${PROJECT_SOURCE_DIR}/scripts/packaging/make_manual.py)
add_custom_target(prune_manual ALL DEPENDS ${manual})

set(version_file ${PROJECT_BINARY_DIR}/pruneConfigVersion.cmake)
write_basic_package_version_file(${version_file} COMPATIBILITY AnyNewerVersion)

install(TARGETS prune RUNTIME DESTINATION bin)
install(TARGETS prune_shared EXPORT prune LIBRARY DESTINATION lib)
install(EXPORT prune NAMESPACE prune:: FILE pruneConfig.cmake DESTINATION lib/cmake/prune)
install(FILES ${version_file} DESTINATION lib/cmake/prune)
install(FILES compress.h images.h model.h outcome.h prune.h recipe.h settings.h DESTINATION include/prune)
# Beside the headers that include them, where a quoted include looks first.
install(FILES ${PROJECT_SOURCE_DIR}/proto/preprocess.h DESTINATION include/prune/proto)
install(FILES ${PROJECT_SOURCE_DIR}/runtime/graph/shape.h DESTINATION include/prune/runtime/graph)
install(FILES ${manual} DESTINATION share/man/man1)
install(FILES cli/prune.bash DESTINATION share/bash-completion/completions RENAME prune)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/recipes DESTINATION share/prune)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs DESTINATION share/doc/prune)
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md DESTINATION share/doc/prune)
# The program links to the system's libraries, and has only these compiled in.
foreach(package libcli11-dev nlohmann-json3-dev)
  install(FILES /usr/share/doc/${package}/copyright DESTINATION share/doc/prune/notices
    RENAME ${package}.txt OPTIONAL)
endforeach()
