#include <fmt/format.h>

#include <random>

#include "api/features.h"
#include "api/pod_facts.h"
#include "base/files.h"
#include "test/support/catch.h"
#include "test/support/pods/pods.h"

namespace podloop {
namespace {

std::string EveryField() { return *ReadFile("test/api/every_field.yaml"); }
Quantity Amount(std::string_view text) { return *Quantity::Parse(text); }

constexpr std::string_view kSmallPod =
    "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: web}]}}";

TEST_CASE("a manifest becomes a static pod") {
  const PodPtr pod = PodFromYaml(EveryField());
  CHECK(pod->FullName() == "shop/web-node");
  CHECK(pod->annotations.at("kubernetes.io/config.hash") == pod->uid.value);
  CHECK(pod->annotations.at("kubernetes.io/config.source") == "file");
  CHECK(pod->unsupported.empty());
  CHECK(pod->options.max_restart_backoff == 20s);
  CHECK(pod->options.revert_after == 1min);
  CHECK(pod->options.devices == std::vector<std::string>{"/dev/ttyS0", "/dev/ttyS1"});

  const PodSpec& spec = pod->spec;
  CHECK(spec.node_name == "node");
  CHECK(spec.restart_policy == RestartPolicy::kOnFailure);
  CHECK(spec.dns_config.options == std::vector<std::string>{"ndots:2", "edns0"});
  CHECK(spec.security.fs_group == 0);
  CHECK(spec.tolerations.at(1).effect == "NoExecute");
  CHECK(spec.required_node_affinity->at(0).labels.at(0).key == "zone");
  CHECK(spec.containers.at(0).role == ContainerRole::kSidecar);
  CHECK(spec.containers.at(0).pull_policy == PullPolicy::kAlways);
  CHECK(spec.containers.at(1).role == ContainerRole::kInit);

  const Container& app = spec.containers.at(2);
  CHECK(app.pull_policy == PullPolicy::kIfNotPresent);
  CHECK(app.ports.at(1).protocol == Protocol::kUdp);
  CHECK(app.resources.requests == ResourceList{{"cpu", Amount("500m")}, {"memory", Amount("512Mi")}});
  CHECK(std::get<ResourceRef>(app.env.at(2).value).divisor == Quantity::Of(1));
  CHECK(app.mounts.at(0).propagation == Propagation::kHostToContainer);
  CHECK(std::get<HttpGetAction>(app.liveness->handler).port == PortRef("http"));
  CHECK(app.liveness->period == 2s);
  CHECK(app.readiness->failure_threshold == 3);
  CHECK(std::get<SleepAction>(*app.pre_stop).duration == 2s);
  CHECK(app.security.apparmor == SecurityProfile{SecurityProfile::Type::kLocalhost, "web"});

  CHECK(std::get<HostPathVolume>(spec.volumes.at(0).source).type == HostPathType::kDirectory);
  CHECK(std::holds_alternative<EmptyDirVolume>(spec.volumes.at(1).source));
  CHECK(std::get<FilesVolume>(spec.volumes.at(2).source).default_mode == 0400);
  const auto& projected = std::get<FilesVolume>(spec.volumes.at(3).source).sources;
  CHECK(std::get<DataProjection>(projected.at(0)).items.at(0).mode == 0);
  CHECK(std::get<DownwardFile>(projected.at(1)).path == "labels");
}

TEST_CASE("a pod from a URL gets its own UID, and neither the toleration nor the devices") {
  const PodPtr pod = PodFromYaml(EveryField(), Source::kHttp);
  CHECK(PodFromYaml(kSmallPod, Source::kHttp)->uid != PodFromYaml(kSmallPod)->uid);
  CHECK(pod->spec.tolerations.size() == 1);
  CHECK(pod->options.max_restart_backoff == 20s);
  CHECK(pod->options.devices.empty());
  CHECK(pod->options.revert_after == 1min);
  CHECK_FALSE(MakeStaticPod(ReadManifest(kSmallPod, "f").pods.at(0), {.node_name = std::string(250, 'n')}));
}

TEST_CASE("the facts of a pod follow the kubelet's rules") {
  const PodPtr pod = PodFromYaml(EveryField());
  CHECK(QosOf(pod->spec) == Qos::kBurstable);
  CHECK(QosOf(PodFromYaml(kSmallPod)->spec) == Qos::kBestEffort);
  CHECK(QosOf({.containers = {pod->spec.containers[0]}}) == Qos::kGuaranteed);
  CHECK(TotalRequests(pod->spec) == ResourceList{{"cpu", Amount("2110m")}, {"memory", Amount("528Mi")}});
  CHECK(TotalLimits(pod->spec) == ResourceList{{"cpu", Amount("2110m")}});
  CHECK(ContainerHash({.name = "test_container", .image = "foo/image:v1"}) == 0x8e45cbd0);
  PodSpec mounting = pod->spec;
  mounting.containers.back().mounts.push_back({.name = "all"});
  CHECK(DataRefsOf(mounting).at(0) == DataRef{DataKind::kConfigMap, "settings", false});
  CHECK(DataRefsOf(pod->spec) == std::vector<DataRef>{{DataKind::kConfigMap, "settings", true},
                                                      {DataKind::kSecret, "login", false},
                                                      {DataKind::kSecret, "registry", true}});
}

// If this fails, an upgrade would restart every static pod: mend the code, not the values.
TEST_CASE("UIDs never change") {
  CHECK(PodFromYaml(kSmallPod)->uid.value == "2025e7edcb593f32108ff782501c2d0a");
  CHECK(PodFromYaml(EveryField())->uid.value == "ba52d9dd0cee8e6bbd2e61b35b676fe7");
}

TEST_CASE("a UID follows what the pod asks for, not how it is written") {
  const ManifestPod small = ReadManifest(kSmallPod, "a").pods.at(0);
  const auto hash_with = [](std::string_view container) {
    return PodFromYaml(fmt::format(R"(
status: {{phase: Running}}
spec:
  securityContext: {{}}
  restartPolicy: Always
  hostNetwork: false
  nodeName: elsewhere
  volumes: []
  containers: [{{image: web, name: app, imagePullPolicy: Always, env: null, securityContext: {{}}, {}}}]
metadata: {{name: web, namespace: default, uid: mine, annotations: {{kubernetes.io/config.seen: then}}}}
kind: Pod
apiVersion: v1)",
                                   container));
  };
  CHECK(hash_with("")->uid.value == "mine");
  CHECK(hash_with("")->manifest_hash == ManifestHash(small, "node"));
  CHECK(hash_with("")->manifest_hash != ManifestHash(small, "other"));
  CHECK(hash_with("args: [a, b]")->manifest_hash != hash_with("args: [ab]")->manifest_hash);
  CHECK(hash_with("securityContext: {runAsUser: 0}")->manifest_hash != hash_with("")->manifest_hash);
  CHECK(hash_with("resources: {limits: {cpu: .5}}")->manifest_hash ==
        hash_with("resources: {limits: {cpu: 500m}, requests: {cpu: '0.5'}}")->manifest_hash);
}

TEST_CASE("a pod from the API server keeps what podloop does not know") {
  const json::value object = *ParseJson(R"({
    "metadata": {"name": "web", "namespace": "a", "uid": "1-2", "deletionTimestamp": "2025-01-31T12:00:00Z",
                 "deletionGracePeriodSeconds": 3, "annotations": {"podloop.io/devices": "/dev/mem"}},
    "spec": {"future": 1, "serviceAccountName": "robot", "containers": [{"name": "app", "image": "web"}],
             "volumes": [{"name": "v", "ephemeral": {}}, {"name": "w", "hologram": {}}]},
    "status": {"phase": "Running"}})");
  const PodPtr pod = *DecodeApiPod(object, WallTime());
  for (const PodPtr& copy : {pod, PodPtr(*LoadPod(StorePod(*pod)))}) {
    CHECK(copy->source == Source::kApi);
    CHECK(copy->IsBeingDeleted());
    CHECK(copy->deletion_grace == 3s);
    CHECK(copy->api_status->phase == Phase::kRunning);
    CHECK(copy->options.devices.empty());
    CHECK(std::get<ClaimVolume>(copy->spec.volumes.at(0).source).claim_name == "web-v");
    CHECK(copy->unsupported == std::vector<std::string>{"spec.volumes[1].hologram: is not known to podloop"});
    CHECK(copy->unknown_fields == std::vector<std::string>{"spec.future"});
    CHECK_THAT(EncodePod(*copy), Contains(R"("future":1)"));
  }
  CHECK_FALSE(DecodeApiPod(*ParseJson(R"({"metadata": {"name": "a", "uid": "../b"}})"), WallTime()));
  CHECK_FALSE(LoadPod(JsonView()));
}

TEST_CASE("redaction leaves no value behind") {
  const PodPtr pod = PodFromYaml(EveryField());
  const PodStatus status{.phase = Phase::kRunning};
  CHECK_THAT(EncodePod(*pod, &status), Contains("hunter2"));
  CHECK_THAT(json::serialize(EncodeRedactedPod(*pod, &status)),
             !Contains("hunter2") && Contains("PASSWORD") && Contains("Running"));
}

TEST_CASE("data objects survive a round trip") {
  const DataObject data =
      GENERATE(DataObject{.kind = DataKind::kSecret, .name = "s", .type = "Opaque", .data = {{"k", "\xff"}}},
               DataObject{.name = "c", .data = {{"k", "v"}}, .binary_data = {{"b", "\xff"}}});
  CHECK(**DecodeDataObject(json::value(EncodeDataObject(data)), data.kind) == data);
}

// Shuffles every mapping, and drops about one member in `one_in` (none if it is 0).
json::value Disturb(JsonView value, std::mt19937& random, unsigned one_in) {
  if (value.Value().is_array()) {
    json::array items;
    for (const JsonView item : value.Items()) items.push_back(Disturb(item, random, one_in));
    return items;
  }
  if (!value.Value().is_object()) return value.Value();
  std::vector<std::string_view> keys;
  for (const auto& member : value.Members()) keys.push_back(member.key());
  std::ranges::shuffle(keys, random);
  json::object members;
  for (const std::string_view key : keys) {
    if (one_in == 0 || random() % one_in != 0) members[key] = Disturb(value[key], random, one_in);
  }
  return members;
}

TEST_CASE("for any pod, defaulting twice, reordering and storing change nothing") {
  const json::value whole = ReadDocuments(EveryField(), "f").documents.at(0).value;
  int valid = 0;
  for (unsigned seed = 0; seed < 150; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const Manifest first = ReadManifest(json::serialize(Disturb(whole, random, 50)), "f");
    if (first.pods.empty()) continue;
    ++valid;
    const Manifest second = ReadManifest(json::serialize(Disturb(first.pods[0].object, random, 0)), "f");
    REQUIRE(second.pods.size() == 1);
    REQUIRE(second.pods[0].object == first.pods[0].object);
    REQUIRE(ManifestHash(second.pods[0], "node") == ManifestHash(first.pods[0], "node"));

    const PodPtr pod = WithUid(**MakeStaticPod(first.pods[0], {.node_name = "node", .origin = "f"}), PodUid("adopted"));
    const PodPtr loaded = *LoadPod(StorePod(*pod));
    REQUIRE(EncodePod(*loaded) == EncodePod(*pod));
    REQUIRE(std::tie(loaded->manifest_name, loaded->manifest_hash, loaded->origin, loaded->options.devices) ==
            std::tie(pod->manifest_name, pod->manifest_hash, pod->origin, pod->options.devices));
  }
  CHECK(valid > 15);
}

TEST_CASE("a newer API server's values hold a pod back, and its QoS class stands") {
  const PodPtr pod =
      *DecodeApiPod(*ParseJson(R"({"metadata": {"name": "web", "uid": "1"}, "status": {"qosClass": "BestEffort"},
    "spec": {"dnsPolicy": "Psychic", "tolerations": [{"key": "sla", "operator": "Gt", "value": "9"}], "resources": {},
             "containers": [{"name": "app", "image": "web", "resources": {"requests": {"cpu": "1"}}}]}})"),
                    WallTime());
  CHECK(pod->unsupported == std::vector<std::string>{R"(spec.dnsPolicy: "Psychic" is not known to podloop)"});
  CHECK(pod->spec.tolerations.at(0).op == Toleration::Operator::kGreater);
  CHECK(QosOf((*LoadPod(StorePod(*pod)))->spec) == Qos::kBestEffort);
}

TEST_CASE("a node declares the features that its gates leave on") {
  using Names = std::vector<std::string>;
  CHECK(DeclaredFeatures({}) == Names{"InPlacePodLevelResourcesVerticalScaling",
                                      "InPlacePodVerticalScalingInitContainers",
                                      "RestartAllContainersOnContainerExits"});
  CHECK(DeclaredFeatures({Feature::kResize}) == Names{"RestartAllContainersOnContainerExits"});
}

}  // namespace
}  // namespace podloop
