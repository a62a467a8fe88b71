// Debian's gRPC is not instrumented, so ThreadSanitizer sees its memory accesses but not its locks. These excuse an
// access that is made inside or beneath gRPC's libraries, which the tsan preset links shared so that they have names.
// What podloop does on either side of the completion queue is still checked.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __tsan_default_suppressions() {
  return "race:libgrpc_unsecure.so\n"
         "race:libgrpc++_unsecure.so\n"
         "race:libgpr.so\n"
         "race:libabsl_status.so\n"  // gRPC's errors, and the text that they carry.
         "race:libabsl_cord\n";
}
