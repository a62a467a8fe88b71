podloop_test(base_test base)
podloop_subfolders()
