podloop_test(net_test base_net)
