podloop_test(rpc_test base_rpc fakecri_server)
set_tests_properties(rpc_test PROPERTIES ENVIRONMENT TSAN_OPTIONS=halt_on_error=1:suppressions=${CMAKE_CURRENT_SOURCE_DIR}/tsan.supp)
