podloop_library(runtime api)
podloop_subfolders()
