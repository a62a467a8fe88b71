podloop_test(node_test agent_node fakecri fakenode)
