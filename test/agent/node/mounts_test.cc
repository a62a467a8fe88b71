#include "agent/node/mount_namespace.h"
#include "test/support/catch.h"

namespace podloop {
namespace {

TEST_CASE("mountinfo gives a mount's place and propagation") {
  const std::string table =
      "2 1 8:1 / / rw shared:1 - ext4 /dev/a rw\n"
      "21 2 8:2 / /my\\040disk rw shared:7 master:3 - ext4 shared:9 rw\n"
      "22 2 0:9 / /var/lib/kubelet2 rw - tmpfs tmpfs rw";
  CHECK(FindMount(table, 21) == MountEntry{"/my disk", 7, 3});
  CHECK(FindMount(table, 22) == MountEntry{"/var/lib/kubelet2"});
  CHECK_FALSE(FindMount(table, 1));
  CHECK(HasMountBelow(table, "/var/lib"));
  CHECK_FALSE(HasMountBelow(table, "/var/lib/kubelet"));
  CHECK(MountHolding("/proc/self", "/proc/no/such/file").value().point == "/proc");
}

TEST_CASE("podloop works where its mounts reach the runtime") {
  using enum MountChoice;
  struct Row {
    const char* why;
    MountView own, runtime;
    std::optional<MountView> init;
    MountChoice want;
  };
  const MountView machine{1, {"/", 5}};
  const MountView slave{2, {"/", 6, 5}};
  const MountView apart{3};
  const std::vector<Row> rows{
      {"one namespace, however private", apart, apart, machine, kStay},
      {"a container with a shared bind", {4, {"/var/lib/kubelet", 5}}, machine, {}, kStay},
      {"the runtime is a slave", machine, slave, machine, kStay},
      {"podloop is a slave", slave, machine, machine, kJoinInit},
      {"podloop is apart, the runtime a slave", apart, slave, machine, kJoinInit},
      {"the runtime is apart", machine, apart, machine, kJoinRuntime},
      {"init has other files", apart, slave, MountView{1, {"/", 5}, false}, kJoinRuntime},
      {"so has the runtime", apart, {1, {"/", 5}, false}, {}, kImpossible},
  };
  for (const Row& row : rows) {
    INFO(row.why);
    CHECK(ChooseMountNamespace(row.own, row.runtime, row.init) == row.want);
  }
}

}  // namespace
}  // namespace podloop
