set(ZLIB_USE_STATIC_LIBS ${PODLOOP_STATIC})
find_package(ZLIB REQUIRED)

podloop_library(runtime_logs runtime)
target_link_libraries(runtime_logs PRIVATE ZLIB::ZLIB)
