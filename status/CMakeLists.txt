podloop_library(status api)
