podloop_library(agent_validate api)
