#include "agent/ctl/commands.h"
#include "agent/ctl/pod_address.h"
#include "base/text.h"

namespace podloop::ctl {

Result<int> Logs(Client& client, const Options& options) {
  if (options.words.empty()) return Error{"logs needs the name of a pod"};
  const PodAddress pod = PodAddress::Parse(options.words.front(), options.ns);
  Query query{
      {{"container", options.words.size() < 2 ? options.container : options.words[1]}, {"since", options.since}}};
  if (options.tail >= 0) query.Add("tail", std::to_string(options.tail));
  if (options.follow) query.Add("follow", "true");
  if (options.previous) query.Add("previous", "true");
  if (options.timestamps) query.Add("timestamps", "true");
  const Status ended =
      client.Stream({.target = pod.Route("logs", query)}, [](std::string_view piece) { Print(piece); });
  return ended ? Result<int>(0) : ended.error();
}

}  // namespace podloop::ctl
