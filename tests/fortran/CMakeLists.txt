# A user's project, which knows Plait only through its installed package. test_fortran.py builds it.
cmake_minimum_required(VERSION 4.4)
project(outside LANGUAGES Fortran)

find_package(plait 0.1 REQUIRED)

# Optimized, so that it shows if the compiler thinks that a list has not kept an array.
add_executable(learning checks.f90 linear.f90 learning.f90)
target_compile_options(learning PRIVATE -O2 -ffpe-trap=invalid,zero,overflow)
target_link_libraries(learning PRIVATE plait::fortran)
