podloop_library(agent_releases api status)
