podloop_test(cluster_test agent_cluster_node agent_cluster_pods agent_cluster_references agent_cluster_transport fakeapi
             fakecri net_test)
podloop_subfolders()
