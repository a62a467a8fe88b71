#include "agent/cluster/node/node_watch.h"
#include "agent/cluster/pods/offline_pods.h"
#include "agent/cluster/references/cluster_references.h"
#include "agent/cluster/references/objects.h"
#include "api/schema/pod_codec.h"
#include "base/text.h"
#include "test/agent/cluster/rig.h"

namespace podloop {
namespace {

struct ReferencesRig : ApiRig {
  ReferencesRig() {
    fake.intercept = [this](const ApiRequest& request) -> std::optional<ApiReply> {
      if (!request.path.ends_with("/serviceaccounts/default/token")) return std::nullopt;
      token_request = Yaml(request.body);
      return ApiReply{201, R"({"status": {"token": "t)" + std::to_string(++tokens) + "\"}}"};
    };
    REQUIRE(loop.Await(api.Get("/api/v1/pods")));
    Boot();
  }
  void Boot(Checkpoints* offline_copy = nullptr) {
    references.emplace(ClusterReferences::Parts{api, node, statuses, recorder, offline_copy, [] { return "node-uid"; },
                                                [this](const PodUid& uid) { core.Resync(uid); }});
  }
  PodPtr Run(const std::string& name, const std::string& spec = "") {
    fake.CreatePod(PodObject(name, spec), "node");
    PodPtr pod = *DecodeApiPod(fake.FindPod(name), {});
    statuses.SetPodStatus(pod, {});
    return pod;
  }
  void Store(const std::string& resource, const std::string& ns, const std::string& name, std::string_view yaml) {
    fake.store.Put({resource, ns, name}, Yaml(yaml));
  }
  void StoreSecret(const std::string& name, std::string_view value) {
    Store("secrets", "default", name, "data: {key: " + EncodeBase64(value) + "}");
  }
  Result<std::string> Secret(const PodPtr& pod, const std::string& name) {
    const Result<DataPtr> data = loop.Await(references->Data(pod, DataKind::kSecret, name));
    if (!data) return data.error();
    return (*data)->data.at("key");
  }
  void StoreClaim(const std::string& volume, const std::string& group = "") {
    Store("persistentvolumeclaims", "default", "data", "{spec: {volumeName: disk}, status: {phase: Bound}}");
    const std::string uid = fake.store.Find({"persistentvolumeclaims", "default", "data"})["metadata"]["uid"].String();
    Store("persistentvolumes", "", "disk",
          "{metadata: {annotations: {pv.beta.kubernetes.io/gid: '" + group + "'}}, spec: {claimRef: {uid: '" + uid +
              "'}, " + volume + "}}");
  }

  NodeFacts node{.name = "node", .labels = {{"zone", "a"}}};
  Recorder recorder;
  int tokens = 0;
  json::value token_request;
  std::optional<ClusterReferences> references;
};

}  // namespace

TEST_CASE_METHOD(ReferencesRig, "an object is watched once for all its pods, until the last has finished") {
  const PodPtr a = Run("a");
  const PodPtr b = Run("b");
  CHECK(Secret(a, "login").Is(Code::kNotFound));
  CHECK(Secret(b, "login").Is(Code::kNotFound));
  StoreSecret("login", "one");
  loop.RunFor(1s);
  CHECK(core.resyncs == std::vector{a->uid, b->uid});
  CHECK(*Secret(a, "login") == "one");
  CHECK(fake.served["WATCH secrets"] == 1);

  statuses.SetFinished(a->uid, true);
  fake.SetDown(true);
  loop.RunFor(1h);
  CHECK(*Secret(b, "login") == "one");
  fake.SetDown(false);
  statuses.Remove(b->uid);
  loop.RunFor(1min);
  CHECK(fake.open_watches == 0);
  CHECK(references->size() == 0);
}

TEST_CASE_METHOD(ReferencesRig, "403 is not absence") {
  StoreSecret("login", "one");
  SECTION("a short lag of the authorizer goes unnoticed") {
    fake.fault = Failing("GET", FakeApi::Fault::kForbidden, 4);
    CHECK(*Secret(Run("a"), "login") == "one");
  }
  SECTION("a long one is an error, and the pod is told when it is over") {
    fake.fault = Failing("GET", FakeApi::Fault::kForbidden);
    const Result<std::string> secret = Secret(Run("a"), "login");
    REQUIRE(secret.Is(Code::kUnavailable));
    CHECK_THAT(secret.error().message, Contains("secret \"login\"") && Contains("403"));
    fake.fault = nullptr;
    CHECK(loop.RunUntil([&] { return !core.resyncs.empty(); }, 1min));
  }
}

TEST_CASE_METHOD(ReferencesRig, "a server that is only slow fails no mount") {
  StoreSecret("login", "one");
  fake.latency = 10s;
  CHECK(Secret(Run("a"), "login"));
}

TEST_CASE_METHOD(ReferencesRig, "objects beyond the limit on watches are polled") {
  const PodPtr pod = Run("a");
  for (int i = 0; i < 60; ++i) CHECK(Secret(pod, "s" + std::to_string(i)).Is(Code::kNotFound));
  StoreSecret("s59", "late");
  loop.RunFor(61s);
  CHECK(fake.open_watches == ClusterReferences::kMaxWatches);
  CHECK(*Secret(pod, "s59") == "late");

  StoreSecret("s59", "edited");
  CHECK(*Secret(Run("b"), "s59") == "edited");
}

TEST_CASE_METHOD(ReferencesRig, "a token is bound to its pod, renewed at 80%, and outlasts an outage") {
  const PodPtr pod = Run("a");
  const auto token = [&] { return *loop.Await(references->Token(pod, {.audience = "vault", .lifetime = 1000s})); };
  CHECK(token() == "t1");
  CHECK(JsonView(token_request)["spec"]["boundObjectRef"]["uid"].Text() == pod->uid.value);
  CHECK(JsonView(token_request)["spec"]["audiences"].Strings() == std::vector<std::string>{"vault"});
  loop.RunFor(780s);
  CHECK(token() == "t1");
  loop.RunFor(30s);
  CHECK(core.resyncs.size() == 1);
  fake.SetDown(true);
  loop.RunFor(1h);
  CHECK(token() == "t2");
  fake.SetDown(false);
  loop.RunFor(2min);
  CHECK(token() == "t3");
}

TEST_CASE_METHOD(ReferencesRig, "an account and a Secret are known by uid, also after a restart in an outage") {
  Checkpoints offline_copy(loop, std::make_shared<MemoryDisk>());
  Boot(&offline_copy);
  Store("serviceaccounts", "default", "builder", "metadata: {annotations: {role: reader}}");
  StoreSecret("login", "one");
  const auto uid_of = [&](const std::string& resource, const std::string& name) {
    return fake.store.Find({resource, "default", name})["metadata"]["uid"].String();
  };
  const PodPtr pod = Run("a", "serviceAccountName: builder");
  for (const bool down : {false, true}) {
    fake.SetDown(down);
    if (down) Boot(&offline_copy);
    const Result<ServiceAccount> account = loop.Await(references->Account(pod));
    REQUIRE(account);
    CHECK(account->uid == uid_of("serviceaccounts", "builder"));
    CHECK(account->annotations == StringMap{{"role", "reader"}});
    CHECK((*loop.Await(references->Data(pod, DataKind::kSecret, "login")))->uid == uid_of("secrets", "login"));
    loop.RunFor(1s);
  }
  references.reset();
}

TEST_CASE("a Service's variables are spelled as the kubelet spells them") {
  CHECK(VariablesOfService(Yaml("{metadata: {name: db}, spec: {clusterIP: None, ports: [{port: 1}]}}")).empty());
  const StringMap variables = VariablesOfService(Yaml(R"({metadata: {name: my-dns}, spec: {clusterIP: 'fd00::a',
      ports: [{name: dns-udp, port: 53, protocol: UDP}, {port: 80, protocol: TCP}]}})"));
  CHECK(variables.size() == 12);
  CHECK(variables.at("MY_DNS_SERVICE_HOST") == "fd00::a");
  CHECK(variables.at("MY_DNS_SERVICE_PORT_DNS_UDP") == "53");
  CHECK(variables.at("MY_DNS_PORT") == "udp://[fd00::a]:53");
  CHECK(variables.at("MY_DNS_PORT_80_TCP_PROTO") == "tcp");
}

TEST_CASE_METHOD(ReferencesRig, "a pod sees the API server's Service, and its namespace's if it has service links") {
  for (const auto& [ns, name] : {std::pair{"default", "kubernetes"}, {"default", "shop"}, {"other", "far"}}) {
    Store("services", ns, name, "spec: {clusterIP: 10.96.0.1}");
  }
  const bool links = GENERATE(true, false);
  const StringMap variables =
      *loop.Await(references->ServiceVariables(Run("a", links ? "" : "enableServiceLinks: false")));
  CHECK(variables.contains("KUBERNETES_SERVICE_HOST"));
  CHECK(variables.contains("SHOP_SERVICE_HOST") == links);
  CHECK_FALSE(variables.contains("FAR_SERVICE_HOST"));
}

TEST_CASE_METHOD(ReferencesRig, "a claim leads to a folder of this node, or to the reason why not") {
  const auto [volume, outcome] = GENERATE(table<std::string, std::string>({
      {"local: {path: /mnt/a}", "/mnt/a"},
      {"hostPath: {path: /mnt/b, type: DirectoryOrCreate}", "/mnt/b"},
      {"hostPath: {path: /mnt/b, type: Pipe}", "does not know"},
      {"hostPath: {path: /dev/sdb}, volumeMode: Block", "spec.volumeMode"},
      {"local: {path: /mnt/a}, claimRef: {uid: other}", "another claim"},
      {"local: {path: /mnt/a}, nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: "
       "[{key: zone, operator: In, values: [b]}]}]}}",
       "nodeAffinity"},
  }));
  StoreClaim(volume);
  const Result<BoundVolume> bound = loop.Await(references->Claim(Run("a"), {.claim_name = "data"}));
  CHECK_THAT(bound ? bound->host_path.path : bound.error().message, Contains(outcome));
}

TEST_CASE_METHOD(ReferencesRig, "a volume that needs a driver has no place yet, and is kept in the local copy") {
  Boot(&checkpoints);
  StoreClaim("csi: {driver: d, volumeHandle: h, nodeStageSecretRef: {name: s, namespace: vault}}, volumeMode: Block");
  const PodPtr pod = Run("a");
  for (const bool offline : {false, true}) {
    fake.SetDown(offline);
    if (offline) Boot(&checkpoints);
    const BoundVolume bound = *loop.Await(references->Claim(pod, {.claim_name = "data"}));
    REQUIRE((bound.IsBlock() && bound.host_path.path.empty()));
    const auto& source = std::get<CsiVolume>(bound.persistent->source);
    CHECK((source.driver == "d" && source.handle == "h" && source.stage_secret.ns == "vault"));
    loop.RunFor(1s);
  }
}

TEST_CASE_METHOD(ReferencesRig, "a claim that is being deleted serves a new pod only while it is protected") {
  const std::string finalizer = GENERATE("kubernetes.io/pvc-protection", "example.test/other");
  StoreClaim("local: {path: /mnt/a}");
  fake.Patch({"persistentvolumeclaims", "default", "data"},
             *ParseJson(R"({"metadata": {"deletionTimestamp": "T", "finalizers": [")" + finalizer + "\"]}}"));
  const Result<BoundVolume> bound = loop.Await(references->Claim(Run("a"), {.claim_name = "data"}));
  CHECK(static_cast<bool>(bound) == finalizer.ends_with("protection"));
}

TEST_CASE_METHOD(ReferencesRig, "a volume's group annotation is read if it is a group, and kept in the local copy") {
  const auto [text, want] = GENERATE(
      table<std::string, int>({{"5150", 5150}, {"0", 0}, {"+7", 7}, {"", -1}, {"staff", -1}, {"-5", -1}, {"1,2", -1}}));
  Boot(&checkpoints);
  StoreClaim(GENERATE("local: {path: /mnt/a}", "hostPath: {path: /mnt/a}"), text);
  const PodPtr pod = Run("a");
  CHECK(loop.Await(references->Claim(pod, {.claim_name = "data"}))->group.value_or(-1) == want);
  loop.RunFor(1s);
  fake.SetDown(true);
  Boot(&checkpoints);
  CHECK(loop.Await(references->Claim(pod, {.claim_name = "data"}))->group.value_or(-1) == want);
}

TEST_CASE_METHOD(ReferencesRig, "an ephemeral volume never takes a claim that is not the pod's own") {
  StoreClaim("local: {path: /mnt/a}");
  CHECK_FALSE(loop.Await(references->Claim(Run("a"), {.claim_name = "data", .ephemeral = true})));
}

TEST_CASE_METHOD(ReferencesRig, "the local copy answers after a restart with no server, and goes with its pods") {
  Boot(&checkpoints);
  StoreSecret("login", "one");
  StoreSecret("orphan", "two");
  StoreClaim("local: {path: /mnt/a}");
  Store("services", "default", "kubernetes", "spec: {clusterIP: 10.96.0.1}");
  Store("runtimeclasses", "", "sandboxed", "handler: runsc");
  const PodPtr pod = Run("a", "runtimeClassName: sandboxed, imagePullSecrets: [{name: login}, {name: absent}]");
  Run("b", "imagePullSecrets: [{name: orphan}]");
  const auto ask_all = [&] {
    CHECK(*Secret(pod, "login") == "one");
    CHECK(Secret(pod, "absent").Is(Code::kNotFound));
    CHECK(*loop.Await(references->Token(pod, {})) == "t1");
    CHECK(*loop.Await(references->RuntimeHandler(pod)) == "runsc");
    CHECK(loop.Await(references->Claim(pod, {.claim_name = "data"}))->honours_fs_group);
    CHECK(loop.Await(references->ServiceVariables(pod))->size() == 1);
  };
  ask_all();
  loop.RunFor(1s);
  fake.SetDown(true);
  Boot(&checkpoints);
  ask_all();

  references->PodsListed();
  statuses.Remove(pod->uid);
  loop.RunFor(2min);
  CHECK(disk->files.empty());
}

TEST_CASE_METHOD(ReferencesRig, "a local copy in the first format still loads") {
  fake.SetDown(true);
  Checkpoints samples(loop, CheckpointFolder("test/samples"));
  Boot(&samples);
  const NodeWatch watch(api, node, &samples);
  const OfflinePods offline(loop, samples, statuses, core);
  loop.RunFor(11s);
  const PodPtr pod = core.Named("till");
  REQUIRE(pod);
  CHECK(*Secret(pod, "login") == "sample");
  CHECK(Secret(pod, "absent").Is(Code::kNotFound));
  CHECK(*loop.Await(references->Token(pod, {})) == "t1");
  const BoundVolume volume = *loop.Await(references->Claim(pod, {.claim_name = "data"}));
  CHECK((volume.host_path.path == "/mnt/a" && volume.host_path.type == HostPathType::kDirectory));
  CHECK(loop.Await(references->ServiceVariables(pod))->contains("KUBERNETES_SERVICE_HOST"));
  CHECK(node.labels["zone"] == "b");
  CHECK(node.taints.size() == 1);
  CHECK(samples.problems().empty());
  references.reset();
}

}  // namespace podloop
