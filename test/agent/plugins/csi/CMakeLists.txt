podloop_test(csi_test agent_plugins_csi fakecsi test_support_pods)
podloop_tagged_test(csi mount)
