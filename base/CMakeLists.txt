find_package(spdlog REQUIRED)
set(Boost_USE_STATIC_LIBS ${PODLOOP_STATIC})
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS json url GLOBAL)
# Always shared, so that the distribution's security updates apply.
pkg_check_modules(SHARED_SSL REQUIRED IMPORTED_TARGET GLOBAL openssl>=3)

podloop_library(base Boost::json Threads::Threads)
target_link_libraries(base PRIVATE PkgConfig::SHARED_SSL)
# spdlog is used as headers, on the fmt of format.cc.
target_compile_definitions(base PRIVATE SPDLOG_FMT_EXTERNAL)
set_source_files_properties(format.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
configure_file(version.h.in version.h)
podloop_subfolders()
