podloop_test(api_test api test_support_pods)
podloop_subfolders()
