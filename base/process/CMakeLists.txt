podloop_library(base_process base)
