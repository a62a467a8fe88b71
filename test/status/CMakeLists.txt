podloop_test(status_test status)
