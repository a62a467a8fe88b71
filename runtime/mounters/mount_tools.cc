#include "runtime/mounters/mount_tools.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "api/pod_facts.h"
#include "base/log.h"
#include "base/loop/async.h"
#include "base/text.h"
#include "base/words.h"
#include "runtime/volumes/mounts.h"

namespace podloop {
namespace {

constexpr Duration kLongestUnmountProgram = 10s;

std::string Quoted(const Command& command) { return fmt::format("`{}`", Join(command.arguments, " ")); }

}  // namespace

Error FailureOf(const Command& command, const CommandExit& exit) {
  const std::string all = exit.errors + " " + exit.output;
  const std::string said = words::Shorten(fmt::format("{}", fmt::join(Words(all), " ")), 500);
  return {fmt::format("{} failed: {}{}{}", Quoted(command), Describe(exit), said.empty() ? "" : ": ", said)};
}

Task<Result<CommandExit>> MountTools::Run(Command command) {
  command.capture_errors = true;
  Result<CommandExit> exit = co_await run_(command);
  if (exit) co_return exit;
  co_return Reworded(exit.error(), fmt::format("{} failed: {}", Quoted(command), exit.error().message));
}

Task<Status> MountTools::Require(Command command) {
  const Result<CommandExit> exit = co_await Run(command);
  if (!exit) co_return exit.error();
  co_return exit->Succeeded() ? Status() : FailureOf(command, *exit);
}

Task<bool> MountTools::IsMounted(std::string target) {
  return Offload(loop_, [target = std::move(target)] { return IsMountPoint(target); });
}

Task<Status> MountTools::Mount(std::string type, std::vector<std::string> options, std::string source,
                               std::string target) {
  auto make_folder = [target] { return MakeFolders(target, 0750); };
  const Status made = co_await Offload(loop_, std::move(make_folder));
  if (!made) co_return made;
  Command command{.timeout = kLongestMount};
  std::vector<std::string>& arguments = command.arguments;
  arguments.emplace_back("mount");
  if (!type.empty()) arguments.insert(arguments.end(), {"-t", type});
  if (!options.empty()) arguments.insert(arguments.end(), {"-o", Join(options, ",")});
  arguments.insert(arguments.end(), {source, target});
  const Status ran = co_await Require(command);
  if (!ran) co_return ran;
  // As with the options bg and nofail. The pod would write to the node's own disk.
  const bool mounted = co_await IsMounted(target);
  co_return mounted ? Status() : Error{Quoted(command) + " succeeded, but nothing is mounted there"};
}

Task<Status> MountTools::UnmountAndRemove(std::string target) {
  const bool mounted = co_await IsMounted(target);
  if (mounted) {
    // It tells an NFS server, and so hangs if that is away. The system call below does not need the server. Neither is
    // forced, since that would fail the requests of other pods that use the same export.
    Command command{.arguments = {"umount", target}, .timeout = kLongestUnmountProgram};
    const Status ran = co_await Require(std::move(command));
    if (!ran) log::Warn("{}", ran.error().message);
  }
  auto finish = [target] {
    const Status unmounted = Unmount(target);
    return unmounted ? RemoveMountPoint(target) : unmounted;
  };
  co_return co_await Offload(loop_, std::move(finish));
}

bool IsOnlyRead(const VolumeRequest& request) {
  const auto* claim = std::get_if<ClaimVolume>(&request.volume->source);
  return request.claim.read_only && (claim == nullptr || OnlyReadsClaim(request.pod->spec, claim->claim_name));
}

Result<std::vector<std::string>> PathsIn(const std::string& folder) {
  Result<std::vector<std::string>> names = ListFolder(folder);
  if (names.Is(Code::kNotFound) || (!names && names.error().system_number == ENOTDIR))
    return std::vector<std::string>();
  if (!names) return names;
  for (std::string& name : *names) name = fmt::format("{}/{}", folder, name);
  return names;
}

Status RemoveMountPoint(const std::string& folder) {
  if (rmdir(folder.c_str()) == 0 || errno == ENOENT) return {};
  if (errno != ENOTEMPTY && errno != ENOTDIR) return SystemError("remove " + folder, errno);
  log::Warn("{} is not mounted and yet holds something, so it is left alone", folder);
  return {};
}

}  // namespace podloop
