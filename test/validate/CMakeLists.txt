podloop_test(validate_test agent_ctl)
