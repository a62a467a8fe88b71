podloop_library(probes api)
podloop_subfolders()
