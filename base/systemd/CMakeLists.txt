pkg_check_modules(LIBSYSTEMD REQUIRED libsystemd)
podloop_library(base_systemd base ${CMAKE_DL_LIBS})
