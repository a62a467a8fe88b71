#pragma once

#include "agent/ctl/client/client.h"
#include "agent/ctl/client/names.h"
#include "agent/ctl/views/views.h"
#include "api/apps/app.h"
#include "api/settings.h"

namespace podloop::ctl {

inline constexpr int kExitFailed = 1;
inline constexpr int kExitUsage = 2;
inline constexpr int kExitNoAgent = 69;  // EX_UNAVAILABLE

// The command line. Each command reads the part that it declares.
struct Options {
  std::string socket = ServerSettings().debug_socket;
  std::string ns;
  std::string output;
  // As it was typed, until it has been looked up. Then it is a pod's name, or `app` is set instead.
  std::string pod;
  std::string app;
  std::optional<NamedWorkload> workload;  // Of `app`, if that is what was named.
  std::vector<std::string> files;
  std::vector<std::string> words;  // What follows the pod, or the verb if it takes none.
  std::string container;
  std::string selector;
  int64_t tail = -1;
  std::string since;
  std::string goal = "ready";
  std::optional<Duration> timeout;
  std::string sort_by;
  std::string config;
  int revision = 0;

  bool all_namespaces = false;
  bool watch = false;
  bool ignore_network_policies = false;
  bool as_app = false;
  bool all_containers = false;
  bool input = false;
  bool may_cut_input = false;
  bool tty = false;
  bool prefix = false;
  bool follow = false;
  bool previous = false;
  bool timestamps = false;
  bool quiet = false;
  bool containers = false;
  bool strict = false;
};

// Each gives the exit code, or an error for the caller to print.
using Command = Result<int> (*)(Client&, const Options&);
Result<int> Pods(Client& client, const Options& options);
Result<int> DescribePod(Client& client, const Options& options);
Result<int> Why(Client& client, const Options& options);
Result<int> Events(Client& client, const Options& options);
Result<int> Logs(Client& client, const Options& options);
Result<int> Exec(Client& client, const Options& options);
Result<int> Copy(Client& client, const Options& options);
Result<int> Top(Client& client, const Options& options);
Result<int> Wait(Client& client, const Options& options);
Result<int> Restart(Client& client, const Options& options);
Result<int> Stop(Client& client, const Options& options);
Result<int> Start(Client& client, const Options& options);
Result<int> History(Client& client, const Options& options);
Result<int> Rollback(Client& client, const Options& options);
Result<int> Manifests(Client& client, const Options& options);
Result<int> Validate(Client& client, const Options& options);
Result<int> Node(Client& client, const Options& options);
Result<int> Config(Client& client, const Options& options);
Result<int> LogLevel(Client& client, const Options& options);
Result<int> Doctor(Client& client, const Options& options);
Result<int> Completion(Client& client, const Options& options);

Result<int> Apply(Client& client, const Options& options);
Result<int> Diff(Client& client, const Options& options);
Result<int> Delete(Client& client, const Options& options);
Result<int> ShowOrListApps(Client& client, const Options& options);
Result<int> WhyApp(Client& client, const Options& options);
Result<int> AppEvents(Client& client, const Options& options);
Result<int> WaitForApp(Client& client, const Options& options);
Result<int> AppHistory(Client& client, const Options& options);
Result<int> RollbackApp(Client& client, const Options& options);
Result<int> RestartApp(Client& client, const Options& options);
Result<int> StopApp(Client& client, const Options& options);
Result<int> StartApp(Client& client, const Options& options);
Result<int> Volumes(Client& client, const Options& options);

// It holds Secrets and env values.
Result<AppPtr> FetchRevision(Client& client, const std::string& app, int64_t number);

// On standard error, beside a command's output.
void Note(std::string_view text);
// Prints it, and gives the exit code.
int Fail(const Error& error);

}  // namespace podloop::ctl
