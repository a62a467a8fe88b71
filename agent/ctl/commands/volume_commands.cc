#include <fmt/core.h>

#include "agent/ctl/commands/presenting.h"
#include "agent/ctl/views/app_views.h"
#include "base/text.h"

namespace podloop::ctl {
namespace {

Result<int> DeleteVolume(Client& client, std::string ns, std::string name) {
  if (const size_t slash = name.find('/'); slash != std::string::npos) {
    ns = name.substr(0, slash);
    name.erase(0, slash + 1);
  }
  const Result<json::value> volumes = client.Get("/v1/volumes?namespace=" + EscapeUrlPart(ns));
  if (!volumes) return volumes.error();
  std::vector<std::string> namespaces;
  for (const JsonView claim : JsonView(*volumes)["items"].Items()) {
    if (claim["name"].Text() == name) namespaces.push_back(claim["namespace"].String());
  }
  if (namespaces.empty()) {
    return Error{
        fmt::format("there is no claim {}{}; `podloopctl volumes` lists them", ns.empty() ? "" : ns + "/", name)};
  }
  // Unlike for a pod, the default namespace does not win: a wrong guess would cost data.
  if (namespaces.size() > 1) {
    return Error{
        fmt::format("{} names a claim in each of the namespaces {}; choose one with -n", name, Join(namespaces, ", "))};
  }
  const std::string target = fmt::format("/v1/volumes/{}/{}", EscapeUrlPart(namespaces.front()), EscapeUrlPart(name));
  const Result<json::value> deleted = client.Call({.method = "DELETE", .target = target}, std::nullopt);
  if (!deleted) return deleted.error();
  Print(Printable(fmt::format("{}/{} deleted, with its data", namespaces.front(), name)) + '\n');
  return 0;
}

}  // namespace

Result<int> Volumes(Client& client, const Options& options) {
  if (!options.words.empty()) return DeleteVolume(client, options.ns, options.words.back());
  return Present(options, client.Get("/v1/volumes?namespace=" + EscapeUrlPart(options.ns)),
                 [](const View& view, JsonView volumes) {
                   if (!volumes["items"].Items().empty()) return ShowVolumes(view, volumes);
                   Note("No claims.");
                   return std::string();
                 });
}

}  // namespace podloop::ctl
