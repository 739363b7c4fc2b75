# A project of its own, as a user would write one. check.sh builds it against an installation.
cmake_minimum_required(VERSION 3.25)
project(compress_example LANGUAGES CXX)

find_package(prune 0.1 REQUIRED)
add_executable(compress_example compress_example.cpp)
target_link_libraries(compress_example PRIVATE prune::prune)
