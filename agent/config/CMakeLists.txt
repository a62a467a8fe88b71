find_package(CLI11 REQUIRED)
podloop_library(agent_config api agent_admission)
target_link_libraries(agent_config PRIVATE CLI11::CLI11)
