pkg_check_modules(NGHTTP2 REQUIRED IMPORTED_TARGET GLOBAL libnghttp2>=1.47)

podloop_library(base_rpc base_net)
target_link_libraries(base_rpc PRIVATE PkgConfig::NGHTTP2)
