podloop_test(host_test runtime_host fakecri)

add_test(NAME host_mount_test COMMAND host_test [mount] WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(host_mount_test PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: mounting needs root")
