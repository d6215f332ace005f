find_package(nlohmann_json REQUIRED)
find_package(yaml-cpp REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
# The target has had its namespace since yaml-cpp 0.8.
set(yaml $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)

plait_add_layer(learn
  SOURCES
    messages.cpp
    threads.cpp
  LIBRARIES hwy::hwy nlohmann_json::nlohmann_json ${yaml})
target_include_directories(plait_learn SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})

foreach(part cpu export log torch)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${part}/CMakeLists.txt)
    add_subdirectory(${part})
  endif()
endforeach()
