podloop_library(agent_resources runtime)
podloop_subfolders()
