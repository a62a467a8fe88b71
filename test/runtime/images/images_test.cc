#include "base/text.h"
#include "runtime/images/docker_config.h"
#include "runtime/images/image_gc.h"
#include "runtime/images/image_puller.h"
#include "test/fakecri/fake_runtime.h"
#include "test/support/catch.h"
#include "test/support/samples.h"
#include "test/support/sim_loop.h"
#include "test/support/temp_folder.h"

namespace podloop {
namespace {

using Names = std::vector<std::string>;

const std::string kDigest = "sha256:" + std::string(64, 'a');

std::string DockerConfig(const std::string& server, const std::string& user) {
  return R"({"auths":{")" + server + R"(":{"auth":")" + EncodeBase64(user + ":pass:word") + "\"}}}";
}

struct OnlySecrets final : References {
  Task<Result<DataPtr>> Data(PodPtr /*pod*/, DataKind /*kind*/, std::string name) override {
    if (!secrets.contains(name)) co_return Error{"not found", Code::kNotFound};
    co_return std::make_shared<const DataObject>(
        DataObject{.type = "kubernetes.io/dockerconfigjson", .data = {{".dockerconfigjson", secrets[name]}}});
  }
  Task<Result<BoundVolume>> Claim(PodPtr /*pod*/, ClaimVolume /*claim*/) override { co_return Error{}; }
  Task<Result<StringMap>> ServiceVariables(PodPtr /*pod*/) override { co_return Error{}; }
  StringMap secrets;
};

PodPtr PodWith(const std::string& image, PullPolicy policy = PullPolicy::kIfNotPresent, Names secrets = {}) {
  Pod pod{.uid = PodUid("pod-" + image)};
  pod.spec.containers = {{.name = "app", .image = image, .pull_policy = policy}};
  pod.spec.image_pull_secrets = std::move(secrets);
  return std::make_shared<Pod>(std::move(pod));
}

struct ImageBench {
  Task<Result<cri::Image>> Ensure(PodPtr pod) {
    return puller->Ensure(fake, references, pod, ImagesOf(pod->spec).front(), {});
  }
  // The waiting reason; empty if the image is there.
  std::string Reason(PodPtr pod) {
    const auto image = loop.Await(Ensure(std::move(pod)));
    return image ? "" : std::string(Name(image.error().reason));
  }
  void RefusePulls(const std::string& message) {
    fake.registry = [message](const auto&...) { return Status(Error{message}); };
  }
  // An image is a tenth of the disk.
  void StartGc(ImageSettings settings = {}) {
    gc.emplace(
        loop, fake, std::move(settings), recorder, [this] { return spared; }, used ? &*used : nullptr,
        [this](const std::string&) { return DiskSpace{10 << 20, (10 - fake.images().size()) << 20}; });
  }
  void AddImages(const Names& names) {
    for (const std::string& name : names) fake.AddImage(name);
  }
  Names Present(Names names) const {
    std::erase_if(names, [&](const std::string& name) { return fake.FindImage(name) == nullptr; });
    return names;
  }
  ContainerId Use(const std::string& image) {
    const cri::SandboxConfig config{.metadata = {.uid = PodUid(image)}};
    return *loop.Await(fake.CreateContainer(*loop.Await(fake.RunSandbox(config)), {.image_ref = image}, config));
  }

  SimLoop loop;
  FakeRuntime fake{loop};
  OnlySecrets references;
  Recorder recorder;
  Names reasons;
  std::string messages;
  Subscription recording = recorder.Subscribe([this](const Pod*, const Event& event) {
    reasons.push_back(event.reason);
    messages += event.message + "\n";
  });
  std::optional<ImagePuller> puller{std::in_place, loop, ImageSettings(), "", recorder};
  std::optional<Names> spared = Names();
  std::shared_ptr<MemoryDisk> disk = std::make_shared<MemoryDisk>();
  Checkpoints checkpoints{loop, disk};
  std::optional<UsedImages> used;
  std::optional<ImageGc> gc;
};

}  // namespace

TEST_CASE("credentials match by host, port and path, the most specific first") {
  const auto [image, wanted] = GENERATE(table<std::string, Names>({
      {"r.test/team/app", {"https://r.test/v2/team", "r.test", "*.test"}},
      {"r.test/other", {"r.test", "*.test"}},
      {"r.test:5000/team/app", {"r.test:5000"}},
      {"a.r.test/app", {}},
      {"r.test.example/app", {}},
      {"busybox", {"https://index.docker.io/v1/"}},
  }));
  Keyring keyring;
  for (const char* key : {"*.test", "r.test", "https://r.test/v2/team", "r.test:5000", "https://index.docker.io/v1/"}) {
    keyring.push_back({.server = key});
  }
  Names found;
  for (const Login& entry : Matching(keyring, *ParseImageName(image))) found.push_back(entry.server);
  CHECK(found == wanted);
}

TEST_CASE("both of Docker's formats are read, and an error quotes no secret") {
  const Login login = ParseDockerConfig("\xEF\xBB\xBF" + DockerConfig("r.test", "ann"), false)->at(0);
  CHECK((login.username == "ann" && login.password == "pass:word"));
  CHECK(ParseDockerConfig(R"({"r.test":{"username":"bo","password":"x"}})", true)->at(0).username == "bo");
  CHECK(ParseDockerConfig(R"({"auths":{"r.test":{"auth":"YTpiYw"}}})", false)->at(0).password == "bc");
  CHECK(ParseDockerConfig(R"({"auths":{"r.test":{}},"credsStore":"pass"})", false)->empty());
  for (const char* text : {R"({"auths":{"r.test":{"auth":"hunter2!"}}})", "hunter2"}) {
    CHECK_THAT(ParseDockerConfig(text, false).error().message, !Contains("hunter2"));
  }
  CHECK_THAT(ParsePullSecret({.type = "Opaque"}).error().message, Contains("kubernetes.io/dockerconfigjson"));
}

TEST_CASE_METHOD(ImageBench, "the pull policy decides whether to pull") {
  using enum PullPolicy;
  const auto [image, policy, pulls, reason] = GENERATE(table<std::string, PullPolicy, uint64_t, std::string>({
      {"here:1", kIfNotPresent, 0, ""},
      {"away:1", kIfNotPresent, 1, ""},
      {"here:1", kAlways, 1, ""},
      {"here:1", kNever, 0, ""},
      {"away:1", kNever, 0, "ErrImageNeverPull"},
      {"Away:1", kAlways, 0, "InvalidImageName"},
  }));
  fake.AddImage("here:1");
  CHECK(Reason(PodWith(image, policy)) == reason);
  CHECK(fake.calls(Operation::kPullImage) == pulls);
}

TEST_CASE_METHOD(ImageBench, "a runtime's failures have the kubelet's reasons") {
  RefusePulls("SignatureValidationFailed: no");
  CHECK(Reason(PodWith("a:1")) == "SignatureValidationFailed");
  fake.SetUp(false);
  CHECK(Reason(PodWith("b:1")) == "ImageInspectError");
}

TEST_CASE_METHOD(ImageBench, "failed pulls back off quietly, and an imported image ends the wait") {
  RefusePulls("no route");
  const PodPtr pod = PodWith("app:1");
  for (const Duration delay : {10s, 20s, 40s, 80s, 160s, 300s, 300s}) {
    reasons.clear();
    REQUIRE(Reason(pod) == "ErrImagePull");
    const TimePoint retry = loop.Now() + delay;
    CHECK(puller->RetryAt(pod->uid, "app:1") == retry);
    for (; loop.Now() < retry - 1s; loop.RunFor(2s)) REQUIRE(Reason(pod) == "ImagePullBackOff");
    CHECK(reasons == Names{"Pulling", "Failed", "BackOff"});
  }
  CHECK_THAT(messages, Contains("Back-off pulling image \"app:1\": ErrImagePull: no route"));

  loop.RunFor(10min);
  REQUIRE(Reason(pod) == "ErrImagePull");
  CHECK(puller->RetryAt(pod->uid, "app:1") == loop.Now() + 10s);
  SECTION("imported") {
    fake.AddImage("app:1");
    CHECK(Reason(pod).empty());
  }
  SECTION("forgotten") { puller->Forget(pod->uid); }
  CHECK_FALSE(puller->RetryAt(pod->uid, "app:1").has_value());
}

TEST_CASE_METHOD(ImageBench, "pulls are limited in number, and a cancelled one frees its place") {
  const auto [limit, expected] = GENERATE(table<int, uint64_t>({{1, 1}, {3, 3}, {0, 5}}));
  puller.emplace(loop, ImageSettings{.max_parallel_pulls = limit}, "", recorder);
  fake.fault = [](const FakeCall& call) { return FakeFault{.hang = call.operation == Operation::kPullImage}; };
  fake.AddImage("here:1");
  Outcome<Result<cri::Image>> outcome;
  Condition ended(loop);
  TaskGroup tasks;
  for (const char* image : {"a", "b", "c", "d", "e"}) tasks.Spawn(StoreOutcome(Ensure(PodWith(image)), outcome, ended));
  loop.RunFor(1min);
  CHECK(fake.calls(Operation::kPullImage) == expected);
  CHECK(Reason(PodWith("here:1")).empty());
  tasks.Cancel();
  fake.fault = nullptr;
  CHECK(Reason(PodWith("f")).empty());
}

TEST_CASE_METHOD(ImageBench, "pulls beyond the burst fail until the rate allows more") {
  puller.emplace(loop, ImageSettings{.pulls_per_second = 1, .pull_burst = 2}, "", recorder);
  CHECK((Reason(PodWith("a")).empty() && Reason(PodWith("b")).empty()));
  CHECK(loop.Await(Ensure(PodWith("c"))).error().message == "pull QPS exceeded");
  loop.RunFor(1s);
  CHECK(Reason(PodWith("d")).empty());
}

TEST_CASE_METHOD(ImageBench, "the pod's logins are tried before the node's, and a broken one stops nothing") {
  const TempFolder root;
  root.Write("config.json", DockerConfig("r.test", "node"));
  puller.emplace(loop, ImageSettings(), root.path(), recorder);
  references.secrets = {{"ours", DockerConfig("r.test", "pod")}, {"theirs", DockerConfig("s.test", "x")}, {"bad", "{"}};
  Names tried;
  fake.registry = [&](const std::string&, const std::optional<cri::Credentials>& login) {
    tried.push_back(login ? login->username : "nobody");
    return tried.back() == "pod" ? Status(Error{"denied"}) : Status();
  };
  CHECK(Reason(PodWith("r.test/app", PullPolicy::kAlways, {"absent", "theirs", "bad", "ours"})).empty());
  CHECK(tried == Names{"pod", "node"});
  CHECK_THAT(messages, Contains("(absent: not found, bad: not a JSON object)") && !Contains("pass:word"));

  root.Write("config.json", "[");
  CHECK(Reason(PodWith("r.test/app", PullPolicy::kAlways)).empty());
  CHECK(tried.back() == "nobody");
  CHECK_THAT(messages, Contains(root / "config.json"));
}

TEST_CASE_METHOD(ImageBench, "a full disk loses its least recently used images, once they are old enough") {
  const Names all = {"a", "b", "c", "d", "e", "f", "g", "h", "i"};
  AddImages({"a", "b", "c"});
  const ContainerId user = Use("a");
  StartGc({.gc_low_percent = 70});
  loop.RunFor(6min);
  std::ignore = loop.Await(fake.RemoveContainer(user));
  AddImages({"d", "e", "f", "g", "h", "i"});
  CHECK(Present(all) == all);
  loop.RunFor(5min);
  CHECK(Present(all) == Names{"a", "d", "e", "f", "g", "h", "i"});
  MetricsWriter writer;
  gc->WriteMetrics(writer);
  CHECK_THAT(writer.Take(), Contains("{reason=\"space\"} 2\n"));
}

TEST_CASE_METHOD(ImageBench, "images that are needed are never removed") {
  const Names needed = {"dead:1", "pinned:1", "registry.test/pause:1", "flag:1",           "seen:1",
                        "named",  "by-id:1",  "r.test/d@" + kDigest,   "quay.test/short:1"};
  AddImages(needed);
  fake.AddImage("junk:1");
  fake.AddImage("pinned:1").pinned = true;
  fake.verbose_info = [](const std::string&) { return R"({"image":"seen:1"})"; };
  Use("dead:1");
  const Names named = {"named", fake.FindImage("by-id:1")->id, "r.test/d:2@" + kDigest, "short:1"};
  spared.reset();
  gc.emplace(
      loop, fake, ImageSettings{.sandbox_image = "flag:1"}, recorder, [this] { return spared; }, nullptr,
      [](const std::string&) { return DiskSpace{1 << 30, 0}; });
  loop.RunFor(1h);
  loop.Await(gc->ReclaimAll());
  CHECK(fake.calls(Operation::kRemoveImage) == 0);

  spared = named;
  loop.RunFor(1h);
  CHECK(Present({"junk:1"}).empty());
  CHECK(Present(needed) == needed);
  CHECK(reasons == Names{"FreeDiskSpaceFailed"});
}

TEST_CASE_METHOD(ImageBench, "on CRI-O an image is in use though its tag has moved and its digest is gone") {
  fake.dialect = FakeDialect::kCrio;
  const std::string old_id = fake.AddImage("app:1").id;
  Use("app:1");
  AddImages({"app:1", "junk:1"});
  REQUIRE(fake.FindImage(old_id)->digests.empty());
  spared = Names{"app:1"};
  StartGc({.gc_maximum_age = 10min});
  loop.RunFor(1h);
  CHECK(Present({old_id, "app:1", "junk:1"}) == Names{old_id, "app:1"});
  CHECK(fake.calls(Operation::kRemoveImage) == 1);
  CHECK(reasons.empty());
}

TEST_CASE_METHOD(ImageBench, "nothing is removed while the runtime will not say what is in use") {
  const Operation spoilt = GENERATE(Operation::kListContainers, Operation::kRuntimeStatus, Operation::kListSandboxes);
  AddImages({"a"});
  StartGc({.gc_minimum_age = 0s});
  fake.fault = [&](const FakeCall& call) {
    return call.operation == spoilt ? FakeFault{.error = Error{"no"}} : FakeFault();
  };
  loop.Await(gc->ReclaimAll());
  CHECK((fake.images().size() == 1 && reasons == Names{"ImageGCFailed"}));
  fake.fault = nullptr;
  loop.Await(gc->ReclaimAll());
  CHECK(fake.images().empty());
}

TEST_CASE_METHOD(ImageBench, "on a lone machine an imported image stays until it has been used, across restarts") {
  const Names all = {"imported", "ran", "brief", "pulled-before", "late"};
  AddImages({"imported", "ran", "brief"});
  fake.AddImage("pulled-before").digests = {"r.test/a@" + kDigest};
  const ContainerId user = Use("ran");
  used.emplace(checkpoints);
  const Subscription noting = puller->OnEnsured([&](const std::string& id) { used->Note(id); });
  CHECK(Reason(PodWith("brief")).empty());
  StartGc();
  loop.RunFor(1min);
  std::ignore = loop.Await(fake.RemoveContainer(user));
  fake.AddImage("late").digests = {"r.test/b@" + kDigest};
  gc.reset();
  used.emplace(checkpoints);
  StartGc({.gc_minimum_age = 0s});
  loop.Await(gc->ReclaimAll());
  CHECK(Present(all) == Names{"imported", "late"});
  loop.RunFor(1min);
  const int writes = disk->writes;
  loop.RunFor(1h);
  CHECK(disk->writes == writes);
}

TEST_CASE_METHOD(ImageBench, "the stored sample of used images opens whole") {
  LoadSamples(*disk, "used-images");
  CHECK(UsedImages(checkpoints).Contains(kDigest));
}

TEST_CASE_METHOD(ImageBench, "a threshold of 100 removes nothing, even under disk pressure") {
  AddImages({"a"});
  StartGc({.gc_high_percent = 100, .gc_minimum_age = 0s});
  loop.RunFor(1h);
  loop.Await(gc->ReclaimAll());
  CHECK(fake.images().size() == 1);
}

TEST_CASE_METHOD(ImageBench, "while the disk has room, the runtime is not asked about its sandboxes") {
  AddImages({"idle", "busy"});
  Use("busy");
  StartGc();
  loop.RunFor(1h);
  CHECK(fake.calls(Operation::kListContainers) > 0);
  for (const Operation call : {Operation::kRuntimeStatus, Operation::kListSandboxes, Operation::kSandboxStatus})
    CHECK(fake.calls(call) == 0);
}

TEST_CASE_METHOD(ImageBench, "with a maximum age, unused images go from a disk that has room") {
  AddImages({"idle", "busy"});
  Use("busy");
  StartGc({.gc_maximum_age = 1h});
  loop.RunFor(59min);
  CHECK(fake.images().size() == 2);
  loop.RunFor(7min);
  CHECK(Present({"idle", "busy"}) == Names{"busy"});
}

}  // namespace podloop
