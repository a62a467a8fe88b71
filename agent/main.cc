#include <malloc.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "agent/app/agent.h"
#include "agent/cluster/transport/connection.h"
#include "agent/config/command_line.h"
#include "agent/node/machine.h"
#include "agent/node/mount_namespace.h"
#include "agent/node/node_name.h"
#include "agent/node/program_pages.h"
#include "agent/node/root_folder.h"
#include "agent/node/runtime_guard.h"
#include "agent/node/startup.h"
#include "base/log.h"
#include "base/version.h"
#include "runtime/cri/cri_client.h"
#include "runtime/spec/pod_paths.h"

namespace podloop {
namespace {

enum class Ending { kStopped, kStartOver };

Task<> StopAgent(UvLoop& loop, Agent& agent, Checkpoints& identity) {
  co_await agent.Stop();
  co_await identity.FlushAll();
  loop.Stop();
}

Status JoinRuntimesMounts(const std::optional<RuntimePeer>& runtime, const Settings& settings) {
  const Result<pid_t> process = runtime ? MountNamespaceToJoin(runtime->pid, settings) : 0;
  if (!process) return process.error();
  return *process != 0 ? JoinMountNamespace(*process) : Status();
}

Result<Ending> RunAgent(Settings settings) {
  const std::string socket_path = SocketPathOf(settings.runtime.endpoint);
  const std::optional<RuntimePeer> runtime = DialRuntime(socket_path);
  if (const Status joined = JoinRuntimesMounts(runtime, settings); !joined) return joined.error();
  const auto claim = ClaimNode(settings);
  if (!claim) return claim.error();

  UvLoop loop;
  Result<Ending> ending = Ending::kStopped;
  const auto end = [&](Result<Ending> how) {
    ending = std::move(how);
    loop.Stop();
  };
  RuntimeGuard guard(loop, settings, socket_path,
                     {.open_unguarded = [&] { return std::make_unique<CriClient>(loop, settings.runtime); },
                      .give_up = end,
                      .start_over = [&] { end(Ending::kStartOver); }});
  if (const Status alone = guard.Begin(runtime); !alone) return alone.error();
  const bool rebuilt = !PathExists(settings.paths.root_dir + "/pods");
  MakeNodeFolders(settings.paths);
  ShareRootFolder(settings.paths.root_dir);

  const auto disk = CheckpointFolder(StateFolder(settings.paths));
  Checkpoints identity(loop, disk);
  settings.node.name = SettleNodeName(settings, identity, *disk, CertifiedNodeName(settings.cluster), HostName());
  auto facts = ReadNodeFacts(settings);
  if (!facts) return facts.error();
  facts->rebuilt = rebuilt;

  const SignalWatch terminate(loop, SIGTERM, [&] { end(Ending::kStopped); });
  const SignalWatch interrupt(loop, SIGINT, [&] { end(Ending::kStopped); });
  DropStartUpPages();
  Agent agent(loop, settings, std::move(*facts), [&](int socket) { return guard.Check(PeerOf(socket)); });
  if (const Status started = agent.Start(); !started) return started.error();
  log::Info("podloop {} runs node {}", kVersion, settings.node.name);
  DropStartUpPages();
  loop.Run();
  // The guard has let no call through, so none is to be seen to its end.
  if (!ending || *ending == Ending::kStartOver) return ending;

  log::Info("stopping; pods keep running");
  TaskGroup last_work;
  last_work.Spawn(StopAgent(loop, agent, identity));
  loop.Run();
  return Ending::kStopped;
}

// Returns only if it fails.
Error StartOver(char** argv) {
  log::Info("starting over, to work where the runtime sees podloop's mounts");
  // By its own name, which the process would lose if it were started through the link.
  std::error_code ignored;
  const std::string program = std::filesystem::read_symlink("/proc/self/exe", ignored);
  execv(program.c_str(), argv);
  return SystemError("exec " + program, errno);
}

}  // namespace
}  // namespace podloop

int main(int argc, char** argv) {
  if (const auto exit_code = podloop::RunAsDetachedCaller({argv, argv + argc})) return *exit_code;
  // The other threads allocate little, and an arena each would only hold on to memory.
  mallopt(M_ARENA_MAX, 1);
  podloop::DropStartUpPages();
  const auto command = podloop::ReadCommandLine(argc, argv);
  if (const int* exit_code = std::get_if<int>(&command)) return *exit_code;
  const auto ending = podloop::RunAgent(std::get<podloop::Settings>(command));
  if (ending && *ending == podloop::Ending::kStopped) return 0;
  podloop::log::Error("{}", (ending ? podloop::StartOver(argv) : ending.error()).message);
  return 1;
}
