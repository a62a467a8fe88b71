#include "test/runtime/images/login_rig.h"
#include "test/support/samples.h"

namespace podloop {
namespace {

struct GuardRig : LoginRig {
  GuardRig() { PutSecret("ann", "ann"); }

  size_t FilesIn(std::string_view folder) {
    loop.RunFor(1s);
    return disk->List(std::string(folder))->size();
  }
  void ListImages() {
    loop.RunFor(1s);
    agent->guard.records().KeepOnly(*loop.Await(runtime.ListImages()), loop.Now());
  }

  const std::string app = "r.test/team/app:1";
  const Tenant owner{.secrets = {"ann"}};
  const Tenant stranger{.ns = "b"};
};

}  // namespace

TEST_CASE_METHOD(GuardRig, "a private image is for those whose login pulled it, also offline and after a restart") {
  REQUIRE(Gets(owner));
  CHECK(FilesIn(kIntentFolder) == 0);
  CHECK_THAT(disk->files.at(PullRecordPath(runtime.FindImage(app)->id)), !Contains("open-sesame"));
  if (GENERATE(false, true)) Boot();
  CHECK(Ensure(stranger) == "ErrImagePull: 401 Unauthorized");
  CHECK(Ensure({.ns = "b", .policy = PullPolicy::kNever}) ==
        "ErrImageNeverPull: Container image \"r.test/team/app:1\" is not present with pull policy of Never");
  CHECK_THAT(Ensure({.source = Source::kFile}), Contains("the copy on this machine is only for"));
  CHECK(!Gets({.image = runtime.FindImage(app)->id, .ns = "b", .policy = PullPolicy::kNever}));
  CHECK(!loop.Await(agent->puller.HasUsable(runtime, *this, PodOf(stranger), ImagesOf(PodOf(stranger)->spec).front())));

  offline = true;
  CHECK(Gets(owner));
  CHECK(Gets({.image = runtime.FindImage(app)->id, .secrets = {"ann"}, .policy = PullPolicy::kNever}));
  PutSecret("copy", "ann");
  CHECK(Gets({.ns = "b", .secrets = {"copy"}}));
  PutSecret("guess", "ann", "wrong-password");
  CHECK(!Gets({.secrets = {"guess"}}));
  PutSecret("ann", "ann", "rotated-password");
  CHECK(Gets(owner));
  PutSecret("ann", "mallory", "wrong-password", "uid-of-another-secret");
  CHECK(!Gets(owner));
}

TEST_CASE_METHOD(GuardRig, "another login is proved by one pull") {
  REQUIRE(Gets(owner));
  PutSecret("bob", "bob");
  for (int i = 0; i < 2; ++i) CHECK(Gets({.ns = "b", .secrets = {"bob"}}));
  CHECK(tried == std::vector<std::string>{"ann", "bob"});
  CHECK(!Gets(stranger));
}

TEST_CASE_METHOD(GuardRig, "a public image is open once it has been pulled with no login") {
  REQUIRE(Gets({.image = "r.test/open:1", .secrets = {"ann"}}));
  CHECK(Gets({"r.test/open:1"}));
  offline = true;
  CHECK(Gets({"r.test/open:1", "c"}));
  CHECK(tried == std::vector<std::string>{"ann", "nobody"});
}

TEST_CASE_METHOD(GuardRig, "the policy says which images need no proof") {
  using enum VerificationPolicy;
  const auto [policy, allowed, preloaded, pulled] = GENERATE(table<VerificationPolicy, std::string, bool, bool>({
      {kNeverVerify, "", true, true},
      {kNeverVerifyPreloaded, "", true, false},
      {kNeverVerifyAllowlisted, "r.test/team/imported", true, false},
      {kNeverVerifyAllowlisted, "r.test/team/*", true, true},
      {kNeverVerifyAllowlisted, "r.test/team", false, false},
      {kAlwaysVerify, "", false, false},
  }));
  INFO(static_cast<int>(policy) << " " << allowed);
  settings.verification = policy;
  settings.verification_allowlist = {allowed};
  Boot();
  runtime.AddImage("r.test/team/imported:1");
  REQUIRE(Gets(owner));
  CHECK(Gets({"r.test/team/imported:1"}) == preloaded);
  CHECK(Gets(stranger) == pulled);
}

TEST_CASE_METHOD(GuardRig, "an import, or a pull from before there were records, stays open and costs no write") {
  const bool imported = GENERATE(true, false);
  std::ignore = imported ? runtime.AddImage(app) : AddPulled(app);
  offline = true;
  CHECK(Gets(stranger));
  CHECK(Gets(owner));
  CHECK(disk->writes == 0);

  offline = false;
  CHECK(Gets({.secrets = {"ann"}, .policy = PullPolicy::kAlways}));
  offline = true;
  Boot();
  CHECK(Gets(stranger));
}

TEST_CASE_METHOD(GuardRig, "an import is open although a private pull of its name has failed") {
  runtime.fault = [](const FakeCall& call) {
    return call.operation == Operation::kPullImage ? FakeFault{.error = Error{"EOF", Code::kUnavailable}} : FakeFault{};
  };
  CHECK(!Gets(owner));
  runtime.AddImage(app);
  CHECK(Gets(stranger));
  Boot();
  CHECK(Gets(stranger));
}

TEST_CASE_METHOD(GuardRig, "a private image that is removed and then imported is open") {
  REQUIRE(Gets(owner));
  // The same content, so the same id, but with no digest from a registry.
  const_cast<cri::Image*>(runtime.FindImage(app))->digests.clear();
  CHECK(Gets(stranger));
}

TEST_CASE_METHOD(GuardRig, "no leftover keeps a file pod from an import") {
  offline = true;
  const std::string id = runtime.AddImage(app).id;
  if (GENERATE(true, false)) {
    disk->files[PullRecordPath(id)] = "";
  } else {
    disk->files[IntentPath(app)] = EncodeIntent(app);
  }
  Boot();
  CHECK(Gets({.source = Source::kFile}));
  CHECK(!Gets(stranger));
}

TEST_CASE_METHOD(GuardRig, "a container restarts offline on its image, whatever has become of the record") {
  const cri::Image image = AddPulled(app);
  disk->files[PullRecordPath(image.id)] = "";
  Boot();
  offline = true;
  const auto restarts_from = [&](const std::string& image_id) {
    return static_cast<bool>(loop.Await(
        agent->puller.Ensure(runtime, *this, PodOf(owner), ImagesOf(PodOf(owner)->spec).front(), {}, image_id)));
  };
  CHECK(restarts_from(image.id));
  CHECK(restarts_from(image.digests.at(0)));
  CHECK(!restarts_from("sha256:another"));
}

TEST_CASE_METHOD(GuardRig, "an allowlist does not open a private image by its id") {
  settings.verification = VerificationPolicy::kNeverVerifyAllowlisted;
  settings.verification_allowlist = {"docker.io/*"};
  REQUIRE(Gets(owner));
  cri::Image image = *runtime.FindImage(app);
  image.id = "sha256:" + std::string(64, 'c');
  CHECK(!loop.Await(agent->guard.Admits(runtime, *this, PodOf(stranger), image.id, image)));
}

TEST_CASE_METHOD(GuardRig, "a kill at any moment of a pull does not open the image") {
  runtime.latency = 3ms;
  const auto outcome = Begin(owner);
  loop.RunFor(GENERATE(range(0, 20)) * 1ms);
  Boot();
  loop.RunFor(1s);
  CHECK(!Gets(stranger));
  ListImages();
  Boot();
  CHECK(!Gets(stranger));
  CHECK(Gets(owner));
  CHECK(!Gets(stranger));
}

TEST_CASE_METHOD(GuardRig, "a pull whose answer is lost does not open the image") {
  runtime.fault = [](const FakeCall& call) { return FakeFault{.lose_reply = call.operation == Operation::kPullImage}; };
  CHECK(!Gets(owner));
  REQUIRE(runtime.FindImage(app) != nullptr);
  runtime.fault = nullptr;
  CHECK(!Gets(stranger));
  CHECK(Gets(owner));
}

TEST_CASE_METHOD(GuardRig, "no mix of kills, lost answers, removals and a full disk opens a private image") {
  const int seed = GENERATE(range(0, 200));
  INFO("seed " << seed);
  std::mt19937 random(seed);
  runtime.fault = [&](const FakeCall& call) {
    const bool pull = call.operation == Operation::kPullImage;
    return FakeFault{.delay = random() % 20 * 1ms, .lose_reply = pull && random() % 3 == 0};
  };
  std::vector<std::shared_ptr<std::string>> strangers;
  for (int step = 0; step < 60; ++step) {
    switch (random() % 8) {
      case 0: Boot(); break;
      case 1: runtime.DropImage(app); break;
      case 2: disk->full = random() % 3 == 0; break;
      case 3: ListImages(); break;
      case 4:
      case 5: Begin(owner); break;
      default: strangers.push_back(Begin(stranger));
    }
    loop.RunFor(random() % 30 * 1ms);
  }
  runtime.fault = nullptr;
  disk->full = false;
  loop.RunFor(1min);
  CHECK(std::ranges::none_of(strangers, [](const auto& outcome) { return *outcome == "ok"; }));
  CHECK(Gets(owner));
  CHECK(!Gets(stranger));
}

TEST_CASE_METHOD(GuardRig, "a full disk holds up only the private pulls") {
  REQUIRE(Gets(owner));
  disk->full = true;
  CHECK(Gets(owner));
  CHECK(Gets({"r.test/open:1"}));
  const Tenant later{.image = "r.test/team/b:1", .secrets = {"ann"}};
  CHECK_THAT(Ensure(later), Contains("until that can be recorded: no space left"));
  CHECK(runtime.FindImage(later.image) == nullptr);
  disk->full = false;
  CHECK(Gets(later));
}

TEST_CASE_METHOD(GuardRig, "a damaged record or intent forces a pull") {
  const std::string id = AddPulled(app).id;
  disk->files[GENERATE(true, false) ? PullRecordPath(id) : IntentPath(app)] = "";
  Boot();
  CHECK(!Gets(stranger));
  CHECK(Gets(owner));
  Boot();
  offline = true;
  CHECK(Gets(owner));
  CHECK(!Gets(stranger));
}

TEST_CASE_METHOD(GuardRig, "records go with their images, and intents once they can bring nothing") {
  disk->files[IntentPath("r.test/team/never:1")] = EncodeIntent("r.test/team/never:1");
  Boot();
  REQUIRE(Gets(owner));
  ListImages();
  CHECK(FilesIn(kRecordFolder) == 1);
  CHECK(FilesIn(kIntentFolder) == 1);
  runtime.DropImage(app);
  loop.RunFor(11min);
  ListImages();
  CHECK(FilesIn(kRecordFolder) == 0);
  CHECK(FilesIn(kIntentFolder) == 0);
}

TEST_CASE_METHOD(GuardRig, "a pod from a file keeps its image when its Secret is changed or lost") {
  const Tenant local{.secrets = {"ann"}, .source = Source::kFile};
  REQUIRE(Gets(local));
  offline = true;
  secrets.clear();
  CHECK(Gets(local));
  CHECK(!Gets(owner));
}

TEST_CASE_METHOD(GuardRig, "the kubelet's records are honoured") {
  LoadSamples(*disk, std::string(kRecordFolder));
  LoadSamples(*disk, std::string(kIntentFolder));
  Boot();
  const cri::Image image{.id = "sha256:" + std::string(64, 'c'), .tags = {app, "r.test/open:1"}};
  const auto admits = [&](const Tenant& tenant) {
    return loop.Await(agent->guard.Admits(runtime, *this, PodOf(tenant), tenant.image, image));
  };
  PutSecret("copy", "ann", "p&w");
  CHECK(admits({.ns = "b", .secrets = {"copy"}}));
  CHECK(admits(owner));
  CHECK(admits({.account = "builder"}));
  CHECK(admits({"r.test/open:1"}));
  CHECK(!admits(stranger));
  AddPulled("r.test/team/late:1");
  CHECK(!Gets({"r.test/team/late:1"}));
}

TEST_CASE("a record reads back as it was written, and its holders are bounded") {
  Access access;
  for (size_t i = 0; i <= kMaxHolders; ++i) {
    const Coordinates holder{"ns", "name", std::to_string(i)};
    access = Merged(std::move(access), {.secrets = {{holder, "hash"}}, .accounts = {holder}});
  }
  CHECK(access.secrets.size() == kMaxHolders);
  CHECK(access.accounts.contains({"ns", "name", std::to_string(kMaxHolders)}));
  const PullRecord record{"id", {}, {{"r.test/a", access}, {"r.test/b", {.everyone = true}}}};
  CHECK(DecodePullRecord(EncodePullRecord(record))->by_repository == record.by_repository);
}

}  // namespace podloop
