#include <malloc.h>

#include <csignal>

#include "agent/app/agent.h"
#include "agent/config/command_line.h"
#include "agent/node/machine.h"
#include "agent/node/startup.h"
#include "base/log.h"
#include "base/version.h"
#include "runtime/cri/detached_start.h"

namespace podloop {
namespace {

Task<> StopLoopAfter(UvLoop& loop, Task<> task) {
  co_await task;
  loop.Stop();
}

Status RunAgent(const Settings& settings) {
  const auto claim = ClaimNode(settings);
  if (!claim) return claim.error();
  auto facts = ReadNodeFacts(settings);
  if (!facts) return facts.error();

  UvLoop loop;
  const SignalWatch terminate(loop, SIGTERM, [&] { loop.Stop(); });
  const SignalWatch interrupt(loop, SIGINT, [&] { loop.Stop(); });
  Agent agent(loop, settings, std::move(*facts));
  if (Status started = agent.Start(); !started) return started;
  log::Info("podloop {} runs node {}", kVersion, settings.node.name);
  loop.Run();

  log::Info("stopping; pods keep running");
  TaskGroup last_work;
  last_work.Spawn(StopLoopAfter(loop, agent.Stop()));
  loop.Run();
  return {};
}

}  // namespace
}  // namespace podloop

int main(int argc, char** argv) {
  if (const auto exit_code = podloop::RunAsDetachedCaller({argv, argv + argc})) return *exit_code;
  // The other threads allocate little, and an arena each would only hold on to memory.
  mallopt(M_ARENA_MAX, 1);
  const auto command = podloop::ReadCommandLine(argc, argv);
  if (const int* exit_code = std::get_if<int>(&command)) return *exit_code;
  const podloop::Status ran = podloop::RunAgent(std::get<podloop::Settings>(command));
  if (!ran) podloop::log::Error("{}", ran.error().message);
  return ran ? 0 : 1;
}
