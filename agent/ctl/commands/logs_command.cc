#include <algorithm>

#include "agent/ctl/commands/commands.h"
#include "agent/ctl/commands/many_logs.h"
#include "agent/ctl/commands/name_lookup.h"
#include "agent/ctl/commands/presenting.h"

namespace podloop::ctl {
namespace {

// `logs A B` means container B of pod A, unless A has no such container and B has pods.
bool NamesContainer(Client& client, const Options& options, const PodAddress& first_pod) {
  const std::vector<std::string>& words = options.words;
  if (words.size() != 2 || words[1].find('/') != std::string::npos || options.all_containers) return false;
  const Result<json::value> first = client.Get(first_pod.Route(""));
  const auto is_named = [&](JsonView container) { return container["name"].Text() == words[1]; };
  if (first && std::ranges::any_of(JsonView(*first)["containers"].Items(), is_named)) return true;
  const auto second = PodsNamed(client, ParseName(words[1], options.ns));
  return !second || !client.Get(second->front().Route(""));
}

Result<int> ShowSelectedLogs(Client& client, const Options& options) {
  const std::string route = ListRoute(options, "pods");
  if (options.follow && !options.previous) return FollowLogsOfList(client, options, route);
  const Result<json::value> list = client.Get(route);
  if (!list) return list.error();
  const json::array& items = JsonView(*list)["items"].Items();
  const std::vector<PodAddress> pods = StayingPods(std::vector<JsonView>(items.begin(), items.end()));
  if (pods.empty()) Note(options.all_namespaces ? "No pod matches." : "No pod matches; `-A` looks in every namespace.");
  return ShowLogsOf(client, options, pods);
}

}  // namespace

Result<int> Logs(Client& client, const Options& options) {
  if (options.all_containers && !options.container.empty()) {
    Fail({"logs takes -c or --all-containers, not both\nSee `podloopctl logs --help`."});
    return kExitUsage;
  }
  if (!options.selector.empty()) return ShowSelectedLogs(client, options);
  Options asked = options;
  std::vector<PodAddress> pods;
  for (const std::string& word : options.words) {
    if (!pods.empty() && NamesContainer(client, options, pods.front())) {
      asked.container = word;
      break;
    }
    const Result<std::vector<PodAddress>> named = PodsNamed(client, ParseName(word, options.ns));
    if (!named) return named.error();
    pods.insert(pods.end(), named->begin(), named->end());
  }
  if (pods.size() != 1 || asked.all_containers || asked.prefix) return ShowLogsOf(client, asked, pods);
  const Status ended = client.Stream({.target = pods.front().Route("logs", LogQuery(asked, asked.container))},
                                     [](std::string_view piece) { Print(piece); });
  return ended ? Result<int>(0) : ended.error();
}

}  // namespace podloop::ctl
