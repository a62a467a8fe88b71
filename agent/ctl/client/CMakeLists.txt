podloop_library(agent_ctl_client api base_net)
