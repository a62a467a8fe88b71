podloop_library(agent_app agent_cluster agent_debug agent_eviction agent_loop agent_node agent_releases agent_server
                agent_plugins_csi agent_sources agent_stats probes_transport runtime_cri runtime_host runtime_mounters)
