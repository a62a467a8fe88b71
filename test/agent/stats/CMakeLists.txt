podloop_test(stats_test agent_stats fakecri fakenode runtime_host)
