add_subdirectory(collectives)
add_subdirectory(codec)
