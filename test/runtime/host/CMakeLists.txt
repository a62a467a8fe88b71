podloop_test(host_test fakecri runtime_host test_support_pods)

add_test(NAME host_mount_test COMMAND host_test [mount] WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(host_mount_test PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: mounting needs root")
