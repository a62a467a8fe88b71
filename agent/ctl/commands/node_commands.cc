// The commands about manifests and the node.

#include "agent/ctl/commands/presenting.h"
#include "agent/ctl/validate/validate.h"
#include "agent/ctl/views/formats.h"
#include "base/text.h"

namespace podloop::ctl {

Result<int> Manifests(Client& client, const Options& options) {
  return Present(options, client.Get("/v1/manifests"), ShowManifests);
}

Result<int> Validate(Client& client, const Options& options) {
  ValidateOptions validation{
      .paths = options.words, .strict = options.strict, .json = options.output == "json", .as_app = options.as_app};
  // An agent, if there is one, knows better where its folders are.
  if (const auto apps = client.Call({.target = "/v1/apps"}, 1s)) {
    validation.apps_dir = JsonView(*apps)["folder"].String();
    if (const auto config = client.Call({.target = "/v1/config"}, 1s))
      validation.manifest_dir = JsonView(*config)["staticPodPath"].String();
  }
  return RunValidate(validation);
}

Result<int> Node(Client& client, const Options& options) { return Present(options, client.Get("/v1/node"), ShowNode); }

Result<int> Config(Client& client, const Options& options) {
  return Present(options, client.Get("/v1/config"),
                 [](const View&, JsonView config) { return ToYaml(config.Value()); });
}

Result<int> LogLevel(Client& client, const Options& options) {
  const auto answer = options.words.empty()
                          ? client.Get("/v1/node")
                          : client.Call({.method = "PUT", .target = "/v1/log-level", .body = options.words.front()});
  return Present(options, answer, [](const View&, JsonView node) { return Printable(node["logLevel"].Text()) + '\n'; });
}

}  // namespace podloop::ctl
