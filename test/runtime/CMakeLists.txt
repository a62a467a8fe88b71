podloop_test(runtime_test runtime fakecri)
