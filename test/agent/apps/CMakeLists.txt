podloop_test(apps_test sim_app_node)
podloop_subfolders()
