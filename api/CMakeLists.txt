podloop_library(api base_loop)
podloop_subfolders()
