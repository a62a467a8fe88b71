#include "agent/releases/data_use.h"

#include <fmt/format.h>

#include "test/support/catch.h"
#include "test/support/pods/pods.h"

namespace podloop {

TEST_CASE("an edit needs the file that a sub-path names") {
  const auto [sub_path, source, passes] = GENERATE(table<std::string, std::string, bool>({
      {"heat", "", true},
      {"./heat", "", true},
      {"haet", "", false},
      {"haet", "optional: true", true},
      {"heat", "items: [{key: heat, path: oven/heat}]", false},
      {"oven", "items: [{key: heat, path: oven/heat}]", true},
  }));
  CAPTURE(sub_path, source);
  const PodPtr pod = PodFromYaml(fmt::format(
      "{{apiVersion: v1, kind: Pod, metadata: {{name: web}}, spec: {{containers: [{{name: app, image: a, volumeMounts: "
      "[{{name: v, mountPath: /v, subPath: {}}}]}}], volumes: [{{name: v, configMap: {{name: text, {}}}}}]}}}}",
      sub_path, source));
  auto text = std::make_shared<std::remove_const_t<DataPtr::element_type>>();
  text->data["heat"] = "220";
  CHECK(static_cast<bool>(CheckData(*pod, {{*DataNamesOf(pod->spec).begin(), text}})) == passes);
}

}  // namespace podloop
