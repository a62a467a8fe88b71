#include "agent/node/node_name.h"

#include "test/support/catch.h"
#include "test/support/samples.h"
#include "test/support/sim_loop.h"
#include "test/support/temp_folder.h"

namespace podloop {
namespace {

TEST_CASE("the node keeps its name for as long as something depends on it") {
  struct Row {
    const char* why;
    NameEvidence evidence;
    const char* want;
  };
  const std::vector<Row> rows{
      {"a first start", {.configured = "new"}, "new"},
      {"pods know the old name", {.configured = "new", .former = "old", .has_pods = true}, "old"},
      {"nothing does", {.configured = "new", .former = "old"}, "new"},
      {"pods of an unknown name", {.configured = "new", .has_pods = true}, "new"},
      {"the flag renames", {"new", true, "old", true, "old"}, "new"},
      {"the certificate knows the old name", {.configured = "new", .certified = "old"}, "old"},
      {"a new certificate renames", {"new", false, "old", true, "new"}, "new"},
      {"a certificate that several nodes share", {"old", false, "old", true, "shared"}, "old"},
  };
  for (const Row& row : rows) {
    INFO(row.why);
    CHECK(ChooseNodeName(row.evidence) == row.want);
  }
}

TEST_CASE("the name is on record, or else in the copies of the manifests") {
  SimLoop loop;
  const TempFolder root;
  root.Write("pods/uid/etc-hosts", "");
  const auto disk = std::make_shared<MemoryDisk>();
  const auto start_as = [&](const std::string& host_name, const std::string& flag = "") {
    Checkpoints checkpoints(loop, disk);
    const NodeSettings node{.name = flag.empty() ? host_name : flag, .name_is_override = !flag.empty()};
    std::string name =
        SettleNodeName({.paths = {.root_dir = root.path()}, .node = node}, checkpoints, *disk, "", host_name);
    loop.RunFor(1s);
    return name;
  };
  SECTION("of this release") {
    CHECK(start_as("first") == "first");
    CHECK(start_as("second") == "first");
    CHECK(disk->writes == 1);
  }
  SECTION("also if the flag only repeats the host name") {
    CHECK(start_as("first", "first") == "first");
    CHECK(start_as("second", "second") == "first");
    CHECK(start_as("second") == "first");
    CHECK(start_as("second", "second") == "second");
    CHECK(start_as("second", "third") == "third");
  }
  SECTION("of the sample") {
    LoadSamples(*disk, "node");
    CHECK(start_as("other") == "till-7");
  }
  SECTION("where there is none, or a damaged one") {
    LoadSamples(*disk, "last-good-files");
    disk->files["last-good-files/0.ckpt"] = "torn";
    if (GENERATE(false, true)) disk->files["node/identity.ckpt"] = "torn";
    CHECK(start_as("other") == "node");
    CHECK(disk->files.at("last-good-files/0.ckpt") == "torn");
  }
}

}  // namespace
}  // namespace podloop
