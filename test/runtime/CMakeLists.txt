podloop_test(runtime_test runtime fakecri)
podloop_subfolders()
