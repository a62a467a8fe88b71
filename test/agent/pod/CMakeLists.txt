podloop_test(pod_test agent_pod test_support)
