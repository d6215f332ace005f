# A user's project, which knows Plait only through its installed package.
cmake_minimum_required(VERSION 4.4)
project(outside LANGUAGES ${LANGUAGE})

find_package(plait 0.1 REQUIRED)

add_executable(sum ${SOURCE})
target_link_libraries(sum PRIVATE plait::plait)
