podloop_subfolders()
podloop_program(podloop agent_app agent_config)

# The kernel maps a program 64 KiB at a time, and the linker takes each template instance from the first object that has
# it. With what every node runs linked first, the code of a feature that is not in use stays out of memory.
foreach(library IN LISTS hot_libraries ITEMS api api_document api_schema status runtime runtime_cri runtime_pleg
        runtime_spec runtime_host runtime_cgroups runtime_volumes runtime_logs runtime_images agent_pod agent_loop
        agent_resources agent_sources agent_releases agent_node agent_eviction agent_server)
  target_sources(podloop PRIVATE $<TARGET_OBJECTS:${library}>)
endforeach()
