pkg_check_modules(LIBSYSTEMD REQUIRED IMPORTED_TARGET libsystemd)

podloop_library(runtime_host api runtime_logs)
target_link_libraries(runtime_host PRIVATE PkgConfig::LIBSYSTEMD)
