find_package(CLI11 REQUIRED)
podloop_library(agent_ctl agent_config agent_node base_process runtime_cri)
podloop_program(podloopctl agent_ctl CLI11::CLI11)
