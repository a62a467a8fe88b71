podloop_library(sim agent_cluster_pods agent_releases fakeapi fakecsi fakedevices fakedra simnode test_support_pods)
podloop_program(podloop-sim sim)
set_target_properties(sim podloop-sim PROPERTIES EXCLUDE_FROM_ALL TRUE)
add_dependencies(tests podloop-sim)

# About a minute in either kind of build.
add_test(NAME simulation COMMAND podloop-sim --first 1 --count $<IF:$<CONFIG:Release>,3000,100>)
add_test(NAME simulation_with_drivers COMMAND podloop-sim --drivers --first 1 --count $<IF:$<CONFIG:Release>,3000,100>)
