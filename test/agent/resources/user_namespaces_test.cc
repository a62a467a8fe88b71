#include "agent/resources/user_namespaces.h"

#include "test/support/pods/fixtures.h"
#include "test/support/sim_loop.h"
#include "test/support/temp_folder.h"

namespace podloop {
namespace {

constexpr const char* kAccounts = "root:x:0:0::/root:/bin/sh\nkubelet:x:999:999::/:/bin/false\n";

struct IdRig {
  IdRig() {
    folder.Write("etc/passwd", kAccounts);
    for (const char* file : {"etc/subuid", "etc/subgid"})
      folder.Write(file, "other:100000:65536\nkubelet:196608:131072\n");
    RestartAgent();
  }
  void RestartAgent() { ids.emplace(loop, PathSettings{folder / "root"}, NodeSettings(), folder / "etc"); }
  static PodPtr Named(const char* uid) { return WithUid(*PodWith("", "hostUsers: false"), PodUid(uid)); }
  Status Reserve(const char* uid, Occasion occasion = Occasion::kNewSandbox) {
    return loop.Await(ids->Reserve(Named(uid), occasion));
  }
  uint32_t FirstOf(const char* uid) const {
    cri::SandboxConfig config;
    ids->EditSandbox(*Named(uid), config);
    return config.security.namespaces.user.value().first;
  }

  SimLoop loop;
  TempFolder folder;
  std::optional<UserNamespaces> ids;
};

}  // namespace

TEST_CASE("the pool of ids is the kubelet user's, or else everything but the host's own") {
  CHECK(*PoolOf({"root:x:0:0::/:\n"}, 65536) == IdPool{65536, 65534, 65536});
  CHECK(*PoolOf({kAccounts, "999:131072:262144\r\n", "kubelet:131072:262144"}, 131072) == IdPool{131072, 2, 131072});
  const auto [users, groups] = GENERATE(table<std::string, std::string>({
      {"", ""},
      {"kubelet:65536:65536", "kubelet:131072:65536"},
      {"kubelet:65536:65536\nkubelet:131072:65536", "kubelet:65536:65536"},
      {"kubelet:100000:65536", "kubelet:100000:65536"},
      {"kubelet:0:65536", "kubelet:0:65536"},
  }));
  CHECK(PoolOf({kAccounts, users, groups}, 65536).Is(Code::kInvalid));
}

TEST_CASE_METHOD(IdRig, "no two pods share ids, through restarts, until one gives them back") {
  REQUIRE(Reserve("a"));
  const uint32_t first = FirstOf("a");
  RestartAgent();
  REQUIRE(Reserve("a", Occasion::kLiveSandbox));
  REQUIRE(Reserve("b"));
  CHECK(FirstOf("a") == first);
  CHECK(std::set{first, FirstOf("b")} == std::set<uint32_t>{196608, 262144});
  CHECK_THAT(Reserve("c").error().message, Contains("in use"));

  REQUIRE(loop.Await(ids->Release(PodUid("a"))));
  RestartAgent();
  REQUIRE(Reserve("c"));
  CHECK(FirstOf("c") == first);
}

TEST_CASE_METHOD(IdRig, "the kubelet's record is read, and written as it stands") {
  const std::string sample = Contents("test/samples/userns");
  folder.Write("root/pods/old/userns", sample);
  RestartAgent();
  REQUIRE(Reserve("new"));
  CHECK(FirstOf("old") == 196608);
  CHECK(FirstOf("new") == 262144);
  REQUIRE(loop.Await(ids->Release(PodUid("old"))));
  REQUIRE(Reserve("next"));
  CHECK(Contents(folder / "root/pods/next/userns") == sample);
}

TEST_CASE_METHOD(IdRig, "a running pod whose record is damaged gets no other ids") {
  folder.Write("root/pods/a/userns", "{");
  RestartAgent();
  CHECK_FALSE(Reserve("a", Occasion::kLiveSandbox));
  CHECK(Reserve("a"));
}

TEST_CASE_METHOD(IdRig, "a container and each of its mounts carry the pod's ids") {
  REQUIRE(Reserve("a"));
  cri::ContainerEdits edits{.mounts = {{"/dev/gpu", "/dev/gpu"}}};
  ids->Edit(*Named("a"), Named("a")->spec.containers[0], edits);
  cri::ContainerConfig config{.mounts = {{"/etc/hosts", "/hosts"}}};
  cri::ApplyEdits(edits, config);
  const cri::IdRange range{FirstOf("a"), 65536};
  CHECK(config.security.namespaces.user == range);
  CHECK(std::ranges::count(config.mounts, range, &cri::Mount::id_mapping) == 2);
}

}  // namespace podloop
