podloop_test(host_test runtime_host fakecri)
