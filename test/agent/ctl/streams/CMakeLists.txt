set(ZLIB_USE_STATIC_LIBS ${PODLOOP_STATIC})
find_package(ZLIB REQUIRED)

podloop_test(ctl_streams_test agent_ctl_streams ZLIB::ZLIB)
