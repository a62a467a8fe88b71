podloop_test(base_test base)
