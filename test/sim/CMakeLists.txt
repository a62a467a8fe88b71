podloop_library(sim agent_cluster_pods agent_releases fakeapi fakecsi fakedevices fakedra simnode test_support_pods)
set_target_properties(sim PROPERTIES EXCLUDE_FROM_ALL TRUE)
podloop_subfolders()
