add_subdirectory(core)
add_subdirectory(comm)
add_subdirectory(capi)
add_subdirectory(codec)
