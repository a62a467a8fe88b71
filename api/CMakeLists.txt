pkg_check_modules(LIBYAML REQUIRED IMPORTED_TARGET GLOBAL yaml-0.1)

podloop_library(api base)
target_link_libraries(api PRIVATE PkgConfig::LIBYAML)
