podloop_library(agent_cluster agent_cluster_node agent_cluster_pods agent_cluster_references agent_cluster_transport
                agent_loop_interfaces agent_node)
podloop_subfolders()
