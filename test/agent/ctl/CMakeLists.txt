podloop_subfolders()
podloop_test(ctl_test agent_ctl)
