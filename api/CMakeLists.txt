podloop_library(api base_loop)
target_link_libraries(api PRIVATE Boost::url)
podloop_subfolders()
