# Debian's CMake package for libzip demands its command-line tools too.
find_path(ZIP_INCLUDE_DIR zip.h REQUIRED)
find_library(ZIP_LIBRARY zip REQUIRED)

target_sources(plait_learn PRIVATE
  archive.cpp arithmetic.cpp chain.cpp expression.cpp failure.cpp loss.cpp modes.cpp program.cpp
  signature.cpp state_dict.cpp stored.cpp)
target_include_directories(plait_learn SYSTEM PRIVATE ${ZIP_INCLUDE_DIR})
target_link_libraries(plait_learn PRIVATE ${ZIP_LIBRARY})
