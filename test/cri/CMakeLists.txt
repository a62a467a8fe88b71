podloop_test(cri_test fakecri_server)
