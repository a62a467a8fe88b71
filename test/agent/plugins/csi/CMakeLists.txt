podloop_test(csi_test agent_plugins_csi fakecsi test_support_pods)

add_test(NAME csi_mount_test COMMAND csi_test [mount] WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(csi_mount_test PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: mounting needs root")
