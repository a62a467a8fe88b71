podloop_test(cluster_test agent_cluster_node agent_cluster_pods agent_cluster_references agent_cluster_transport fakeapi
             fakecri test_support_net test_support_pods)
podloop_subfolders()
