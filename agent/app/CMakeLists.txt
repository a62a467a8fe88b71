podloop_library(agent_app agent_cluster agent_debug agent_eviction agent_loop agent_node agent_releases agent_server
                agent_plugins_csi agent_plugins_devices agent_plugins_dra agent_plugins_pod_resources agent_sources
                agent_apps agent_apps_claims agent_apps_folder agent_services
                agent_resources_pinning agent_stats probes_transport runtime_cri runtime_host runtime_mounters)
