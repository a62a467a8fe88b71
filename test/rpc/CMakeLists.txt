podloop_test(rpc_test base_rpc fakecri_server)

# gRPC is not instrumented, so ThreadSanitizer would see its memcpy and free but not its locks.
# Suppressions match by name, and clang looks only for a symbolizer of its own version.
find_program(SYMBOLIZER NAMES llvm-symbolizer-19 llvm-symbolizer addr2line)
set(options halt_on_error=1 ignore_interceptors_accesses=1 "suppressions='${CMAKE_CURRENT_SOURCE_DIR}/tsan.supp'" external_symbolizer_path=${SYMBOLIZER})
list(JOIN options ":" options)
set_tests_properties(rpc_test PROPERTIES ENVIRONMENT "TSAN_OPTIONS=${options}")
