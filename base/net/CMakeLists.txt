# Always shared, so that the distribution's security updates apply.
pkg_check_modules(SHARED_SSL REQUIRED IMPORTED_TARGET GLOBAL openssl>=3)

podloop_library(base_net base_loop PkgConfig::SHARED_SSL)
target_link_libraries(base_net PRIVATE Boost::url)
