podloop_library(fakecsi agent_plugins_csi fakeapi)
podloop_program(podloop-fakecsi fakecsi)
set_target_properties(fakecsi podloop-fakecsi PROPERTIES EXCLUDE_FROM_ALL TRUE)
add_dependencies(tests podloop-fakecsi)
