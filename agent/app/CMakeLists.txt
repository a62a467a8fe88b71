podloop_library(agent_app agent_cluster agent_loop agent_debug agent_node agent_releases agent_server agent_sources
                probes_transport runtime_cri runtime_host)
