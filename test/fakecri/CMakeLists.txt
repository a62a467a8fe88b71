podloop_library(fakecri runtime runtime_pleg)
podloop_subfolders()
