podloop_test(probes_test probes)
podloop_subfolders()
