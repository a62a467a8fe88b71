podloop_library(sim_apps sim sim_app_node)
set_target_properties(sim_apps PROPERTIES EXCLUDE_FROM_ALL TRUE)
podloop_subfolders()
