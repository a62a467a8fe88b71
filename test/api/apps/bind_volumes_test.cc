#include "test/api/apps/app_texts.h"

namespace podloop {
namespace {

std::string VolumeText(std::string_view spec, std::string_view metadata = "name: disk, labels: {is: fast}") {
  return ObjectText("v1", "PersistentVolume", fmt::format("spec: {{capacity: {{storage: 1Gi}}, {}}}", spec), metadata);
}

std::string ClaimUserText(std::string_view source = "claimName: a") {
  return WorkloadText("Deployment", "", fmt::format("volumes: [{{name: v, persistentVolumeClaim: {{{}}}}}]", source),
                      "volumeMounts: [{name: v, mountPath: /v}]");
}

std::string ClaimingSetText(int replicas) {
  return WorkloadText(
      "StatefulSet",
      fmt::format("replicas: {}, volumeClaimTemplates: [{{metadata: {{name: v}}, spec: {{accessModes: "
                  "[ReadWriteOnce], storageClassName: manual, resources: {{requests: {{storage: 1}}}}}}}}]",
                  replicas),
      "", "volumeMounts: [{name: v, mountPath: /v}]");
}

json::value FirstSpecOf(const AppPtr& app) { return *ParseJson(app->workloads.at(0).pod->spec_json); }

constexpr const char* kManualDisk = "storageClassName: manual, hostPath: {path: /srv/a}";

TEST_CASE("a claim that a cluster would bind to the app's PersistentVolume mounts its path") {
  const std::string other = VolumeText("storageClassName: manual, hostPath: {path: /srv/b}", "name: b");
  const std::string texts[] = {
      ClaimUserText() + ClaimText("storageClassName: manual") + VolumeText(kManualDisk),
      ClaimUserText() + ClaimText("volumeName: disk") + VolumeText(kManualDisk) + other,
      ClaimUserText() + ClaimText("storageClassName: manual, selector: {matchLabels: {is: fast}}") +
          VolumeText(kManualDisk) + other,
      ClaimUserText() + ClaimText() + VolumeText("claimRef: {name: a}, local: {path: /srv/a}"),
      ClaimingSetText(1) + VolumeText(kManualDisk),
      ClaimUserText("claimName: v-a-0") + ClaimingSetText(0) + VolumeText(kManualDisk),
  };
  for (const std::string& text : texts) {
    INFO(text);
    const AppPtr read = ValidApp(text);
    for (const AppPtr& app : {read, *LoadApp("shop", read->objects)}) {
      const json::value spec = FirstSpecOf(app);
      CHECK(JsonView(spec.at("volumes").at(0))["hostPath"]["path"].Text() == "/srv/a");
      CHECK(app->claims.empty());
      CHECK(app->workloads.back().claim_templates.empty());
    }
  }
}

TEST_CASE("a bound claim that is read-only is mounted so") {
  const json::value spec = FirstSpecOf(ValidApp(ClaimUserText("claimName: a, readOnly: true") + ClaimText() +
                                                VolumeText("nfs: {server: nas.test, path: /a}")));
  CHECK(spec.at_pointer("/volumes/0/nfs/server") == "nas.test");
  CHECK(spec.at_pointer("/containers/0/volumeMounts/0/readOnly") == true);
}

TEST_CASE("a PersistentVolume that fits no claim changes nothing, and is named") {
  const std::string plain = ClaimUserText() + ClaimText();
  const AppReading reading = ReadText(plain + VolumeText(kManualDisk));
  REQUIRE(reading.app);
  CHECK(reading.app->hash == ValidApp(plain)->hash);
  CHECK_THAT(ProblemsText(reading), Contains("PersistentVolume \"disk\" has no effect"));
}

TEST_CASE("a binding that is open or cannot be mounted is refused") {
  const std::string claim = ClaimText("storageClassName: manual");
  const std::pair<std::string, std::string> rows[] = {
      {claim + VolumeText(kManualDisk) + VolumeText(kManualDisk, "name: b"), "choose one with volumeName"},
      {claim + ClaimingSetText(1) + VolumeText(kManualDisk), "fits PersistentVolumeClaim default/a too"},
      {ClaimingSetText(2) + VolumeText(kManualDisk), "with one replica"},
      {ClaimingSetText(2) + VolumeText("claimRef: {name: v-a-1}, local: {path: /a}"), "with one replica"},
      {claim + VolumeText("storageClassName: manual, csi: {driver: a}"), "only a hostPath, local or nfs"},
      {ClaimText("selector: {matchLabels: {is: slow}}") + VolumeText("hostPath: {path: /a}"), "empty folder"},
  };
  for (const auto& [text, words] : rows) {
    const AppReading reading = ReadText(text);
    CHECK(!reading.app);
    CHECK_THAT(ProblemsText(reading), Contains(words));
  }
}

}  // namespace
}  // namespace podloop
