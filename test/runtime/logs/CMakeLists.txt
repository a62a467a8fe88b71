podloop_test(logs_test runtime_logs fakecri)
