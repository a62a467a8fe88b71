podloop_test(cluster_test agent_cluster fakeapi fakecri)
podloop_subfolders()
