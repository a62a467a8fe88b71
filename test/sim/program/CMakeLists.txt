podloop_program(podloop-sim sim_apps)
set_target_properties(podloop-sim PROPERTIES EXCLUDE_FROM_ALL TRUE)
add_dependencies(tests podloop-sim)

# About a minute, also under a sanitizer or an emulator.
set(seeds $<IF:$<AND:$<CONFIG:Release>,$<NOT:$<BOOL:${CMAKE_CROSSCOMPILING}>>>,3000,100>)
add_test(NAME simulation COMMAND podloop-sim --first 1 --count ${seeds})
add_test(NAME simulation_with_drivers COMMAND podloop-sim --drivers --first 1 --count ${seeds})
set(crio_seeds $<IF:$<AND:$<CONFIG:Release>,$<NOT:$<BOOL:${CMAKE_CROSSCOMPILING}>>>,3000,30>)
add_test(NAME simulation_on_crio COMMAND podloop-sim --crio --first 1 --count ${crio_seeds})
set(app_seeds $<IF:$<AND:$<CONFIG:Release>,$<NOT:$<BOOL:${CMAKE_CROSSCOMPILING}>>>,250,10>)
add_test(NAME simulation_of_apps COMMAND podloop-sim --apps --first 1 --count ${app_seeds})
