podloop_library(agent_admission api)
