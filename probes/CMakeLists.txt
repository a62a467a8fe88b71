podloop_library(probes base api)
podloop_subfolders()
