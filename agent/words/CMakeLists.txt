podloop_library(agent_words base)
