pkg_check_modules(LIBUV REQUIRED IMPORTED_TARGET GLOBAL libuv)

podloop_library(base_loop base PkgConfig::LIBUV)
