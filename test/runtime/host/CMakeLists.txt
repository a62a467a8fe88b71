podloop_test(host_test fakecri runtime_host test_support_pods)
podloop_tagged_test(host mount)
podloop_tagged_test(host userns)
