# A project of its own, as a user would write one. check.sh builds it against an installation.
cmake_minimum_required(VERSION 3.25)
project(examples LANGUAGES CXX)

find_package(prune 0.1 REQUIRED)
foreach(program example released_program)
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE prune::prune)
endforeach()
