podloop_test(rpc_test base_rpc)
