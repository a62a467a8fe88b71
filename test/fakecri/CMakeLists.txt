podloop_library(fakecri runtime)
podloop_subfolders()
