podloop_test(api_test api)
