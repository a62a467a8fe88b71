find_package(CLI11 REQUIRED)
podloop_subfolders()
podloop_library(agent_ctl agent_ctl_streams agent_apps_folder agent_config agent_node base_process runtime_cri runtime_groups)
podloop_program(podloopctl agent_ctl CLI11::CLI11)
