find_package(nlohmann_json REQUIRED)
find_package(yaml-cpp REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)
# The target has had its namespace since yaml-cpp 0.8.
set(yaml $<IF:$<TARGET_EXISTS:yaml-cpp::yaml-cpp>,yaml-cpp::yaml-cpp,yaml-cpp>)

plait_add_layer(learn
  SOURCES
    config/networks.cpp
    config/resolve.cpp
    config/section.cpp
    config/training.cpp
    config/words.cpp
    config/yaml.cpp
    dense.cpp
    description.cpp
    group.cpp
    loss.cpp
    messages.cpp
    model.cpp
    model_files.cpp
    model_inference.cpp
    optimizer.cpp
    reporter.cpp
    scaling.cpp
    schedule.cpp
    staging.cpp
    statistics.cpp
    store/checkpoint.cpp
    store/files.cpp
    store/model_file.cpp
    store/records.cpp
    threads.cpp
    trainer.cpp
    weights.cpp
  LIBRARIES hwy::hwy nlohmann_json::nlohmann_json ${yaml})
target_include_directories(plait_learn SYSTEM PRIVATE ${XXHASH_INCLUDE_DIR})

foreach(part cpu export log rl torch)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${part}/CMakeLists.txt)
    add_subdirectory(${part})
  endif()
endforeach()
