podloop_test(core_test simnode)
