set(OPENSSL_USE_STATIC_LIBS ${PODLOOP_STATIC})
find_package(OpenSSL 3 REQUIRED GLOBAL)

podloop_library(base_net base_loop OpenSSL::SSL)
target_link_libraries(base_net PRIVATE Boost::url)
