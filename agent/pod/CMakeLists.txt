podloop_library(agent_pod runtime runtime_images probes status)
