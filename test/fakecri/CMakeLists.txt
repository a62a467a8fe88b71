podloop_library(fakecri runtime_images)
podloop_subfolders()
