podloop_test(debug_test agent_debug fakecri)
