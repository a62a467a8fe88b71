podloop_test(server_test agent_server fakecri net_test)
