podloop_library(agent_sources api base_net)
