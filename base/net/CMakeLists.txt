podloop_library(base_net base_loop PkgConfig::SHARED_SSL)
target_link_libraries(base_net PRIVATE Boost::url)
