podloop_library(api base)
