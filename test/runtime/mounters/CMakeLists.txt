podloop_test(mounters_test runtime_mounters test_support_pods)

add_test(NAME mounters_mount_test COMMAND mounters_test [mount] WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(mounters_mount_test PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: mounting needs root")
