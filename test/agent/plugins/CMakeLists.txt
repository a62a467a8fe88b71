podloop_subfolders()
