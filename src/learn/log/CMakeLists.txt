target_sources(plait_learn PRIVATE
  ../store/files.cpp
  ../store/records.cpp
  append_file.cpp
  escape.cpp
  events.cpp
  identifier.cpp
  metric_log.cpp
  print.cpp)
