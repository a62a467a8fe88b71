podloop_messages(agent_plugins_pod_resources_wire pod_resources)
podloop_library(agent_plugins_pod_resources agent_loop_interfaces agent_plugins_pod_resources_wire agent_resources
                base_rpc)
