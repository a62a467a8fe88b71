podloop_library(agent_apps agent_apps_plan)
podloop_subfolders()
