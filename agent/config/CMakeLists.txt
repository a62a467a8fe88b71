find_package(CLI11 REQUIRED)
podloop_library(agent_config agent_resources api_schema base_net)
target_link_libraries(agent_config PRIVATE CLI11::CLI11)
