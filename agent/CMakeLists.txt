podloop_subfolders()
podloop_program(podloop agent_app agent_config)
