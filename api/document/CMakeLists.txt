pkg_check_modules(LIBYAML REQUIRED IMPORTED_TARGET GLOBAL yaml-0.1)

podloop_library(api_document base)
target_link_libraries(api_document PRIVATE PkgConfig::LIBYAML)
