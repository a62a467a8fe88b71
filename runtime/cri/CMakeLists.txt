podloop_library(runtime_cri runtime base_rpc)
