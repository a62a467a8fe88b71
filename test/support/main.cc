#define CATCH_CONFIG_RUNNER
#include <cstdlib>

#include "base/log.h"
#include "test/support/catch.h"

// The agent's log is off unless PODLOOP_LOG names a level.
int main(int argc, char** argv) {
  const char* level = std::getenv("PODLOOP_LOG");
  podloop::log::SetLevel(podloop::log::ParseLevel(level != nullptr ? level : "").value_or(podloop::log::Level::kOff));
  return Catch::Session().run(argc, argv);
}
