podloop_library(base_rpc base)
