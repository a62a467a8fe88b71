#include <sys/stat.h>

#include <filesystem>

#include "test/runtime/host/host_fixture.h"

namespace podloop {

TEST_CASE_METHOD(HostFixture, "a variable is read from a file of an emptyDir, and from nowhere else") {
  const bool optional = GENERATE(false, true);
  const PodPtr pod = PodWith(
      fmt::format("env: [{{name: V, valueFrom: {{fileKeyRef: {{volumeName: v, path: env, key: K, optional: {}}}}}}}]",
                  optional),
      "volumes: [{name: v}], initContainers: [{name: i, image: a, volumeMounts: [{name: v, mountPath: /v}]}]");
  REQUIRE(Prepare(pod));
  const std::string file = PathOf(pod) + "/env";
  const auto outcome = [&]() -> std::string {
    const auto config = Configure(pod);
    if (!config) return config.error().message;
    return config->env.empty() ? "<unset>" : config->env.front().second;
  };
  CHECK_THAT(outcome(), Contains("no such file") && EndsWith("(spec.containers[0].env[0])"));
  std::filesystem::create_symlink(folder.Write("outside", "K='hush'"), file);
  CHECK_THAT(outcome(), Contains("out of the volume"));
  std::filesystem::remove(file);
  REQUIRE(mkfifo(file.c_str(), 0600) == 0);
  CHECK_THAT(outcome(), Contains("not a regular file"));
  std::filesystem::remove(file);
  REQUIRE(WriteFile(file, "K='$(X)'\n", 0600));
  CHECK(outcome() == "$(X)");
  REQUIRE(WriteFile(file, "OTHER='a'\n", 0600));
  CHECK_THAT(outcome(), Contains(optional ? "<unset>" : R"(key "K" not found)"));
}

}  // namespace podloop
