// Debian's gRPC is not instrumented, so ThreadSanitizer sees its memory accesses but not its locks. These excuse an
// access that is made inside gRPC's libraries, or inside Abseil, which only gRPC uses. The tsan preset links them
// shared so that they have names. What podloop does on either side of the completion queue is still checked.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __tsan_default_suppressions() {
  return "race:libgrpc_unsecure.so\n"
         "race:libgrpc++_unsecure.so\n"
         "race:libgpr.so\n"
         "race:libabsl_*.so\n";
}
