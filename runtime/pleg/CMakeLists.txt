podloop_library(runtime_pleg runtime)
