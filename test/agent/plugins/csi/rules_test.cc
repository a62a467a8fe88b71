#include "test/agent/plugins/csi/rig.h"

namespace podloop::csi {
namespace {

TEST_CASE("the access mode follows the volume's first, and what the driver can tell apart") {
  const auto [mode, plain, multi_writer] = GENERATE(table<std::string, int, int>(
      {{"ReadWriteOnce", 1, 7}, {"ReadWriteOncePod", 1, 6}, {"ReadOnlyMany", 3, 3}, {"ReadWriteMany", 5, 5}}));
  Use use = *UseOf(ClaimOf("a"));
  use.access_modes = {mode, "ReadWriteMany"};
  CHECK(StageRequest(use, {}, {"/r"}, {}).access().access_mode().mode() == plain);
  CHECK(StageRequest(use, {.capabilities = {Capability::kMultiWriter}}, {"/r"}, {}).access().access_mode().mode() ==
        multi_writer);
}

TEST_CASE("fsGroup is applied as the driver's policy says") {
  using enum FsGroupPolicy;
  struct Row {
    const char* why;
    FsGroupPolicy policy;
    std::function<void(Use&, Terms&)> change;
    bool want;
  };
  const Row row = GENERATE(values<Row>({
      {"one writer and a type", kReadWriteOnceWithFsType, [](Use&, Terms&) {}, true},
      {"no type", kReadWriteOnceWithFsType, [](Use& use, Terms&) { use.source.fs_type = ""; }, false},
      {"shared", kReadWriteOnceWithFsType, [](Use& use, Terms&) { use.access_modes = {"ReadWriteMany"}; }, false},
      {"File takes any", kFile, [](Use& use, Terms&) { use.source.fs_type = ""; }, true},
      {"None takes none", kNone, [](Use&, Terms&) {}, false},
      {"read-only", kFile, [](Use& use, Terms&) { use.read_only = true; }, false},
      {"block", kFile, [](Use& use, Terms&) { use.volume.mode = Mode::kBlock; }, false},
      {"the driver does it", kFile, [](Use&, Terms& terms) { terms.capabilities = {Capability::kMountGroup}; }, false},
  }));
  INFO(row.why);
  Use use = *UseOf(ClaimOf("a", ", 'fsType': 'ext4'", "", "securityContext: {fsGroup: 2000}"));
  Terms terms{.spec = {.fs_group_policy = row.policy}};
  row.change(use, terms);
  CHECK(NeedsOwnership(use, terms) == row.want);
  CHECK(PublishRequest(use, terms, {"/r"}, {}, "").access().mount().group() ==
        (terms.capabilities.empty() ? "" : "2000"));
}

TEST_CASE("no name leads out of a volume's folder") {
  const std::string name = GENERATE("", "..", "../x", "a/b");
  for (const bool of_driver : {true, false}) {
    VolumeRequest request = ClaimOf("a");
    PersistentVolume volume = *request.claim.persistent;
    (of_driver ? std::get<CsiVolume>(volume.source).driver : volume.name) = name;
    request.claim.persistent = std::make_shared<const PersistentVolume>(volume);
    CHECK(UseOf(request).Is(Code::kInvalid));
  }
}

TEST_CASE("a volume's next step") {
  using enum Demand;
  using enum Presence;
  using enum Step::Kind;
  const Target a{PodUid("a"), "pv"};
  const Target b{PodUid("b"), "pv"};
  const TimePoint now(10s);
  struct Row {
    const char* why;
    Presence staging;
    std::map<Target, Publication> publications;
    Step want;
  };
  const std::vector<Row> rows{
      {"nothing is left", kAbsent, {}, {kEnd}},
      {"a doubtful staging is undone", kPossible, {}, {kUnstage}},
      {"a pod not heard of is a user", kPossible, {{a, {kUnknown, kPossible}}}, {kWait}},
      {"a doubtful call is repeated", kPresent, {{a, {kWanted, kPossible}}}, {kPublish, a}},
      {"or undone", kPresent, {{a, {kUnwanted, kPossible}}}, {kUnpublish, a}},
      {"what was never done is not", kPresent, {{a, {kUnwanted, kAbsent}}}, {kForgetTarget, a}},
      {"leaving goes first", kPresent, {{a, {kWanted, kAbsent}}, {b, {kUnwanted, kPresent}}}, {kUnpublish, b}},
      {"a failure starves nobody",
       kPresent,
       {{a, {.demand = kUnwanted, .presence = kPossible, .retry = {.not_before = now}}}, {b, {kWanted, kAbsent}}},
       {kPublish, b}},
      {"a back-off is waited out",
       kPresent,
       {{a, {.demand = kWanted, .retry = {.not_before = now + 1s}}}},
       {kWait, {}, now + 1s}},
      {"a sync refreshes",
       kPresent,
       {{a, {.demand = kWanted, .presence = kPresent, .refresh_due = true}}},
       {kRefresh, a}},
  };
  for (const Row& row : rows) {
    INFO(row.why);
    CHECK(NextStep({.staging = row.staging, .publications = row.publications}, now) == row.want);
  }
}

TEST_CASE("volumesInUse keeps what may be mounted, and nothing else") {
  const std::string csi(kUniqueNamePrefix);
  const json::value node =
      Json(fmt::format("{{'status': {{'volumesInUse': ['{0}d^old', '{0}d^gone', 'kubernetes.io/fc/x'],"
                       "'volumesAttached': [{{'name': '{0}d^lost'}}, {{'name': '{0}d^gone'}}]}}}}",
                       csi));
  HeldVolumes held{{csi + "d^new"}, {csi + "d^old", csi + "d^lost", csi + "d^share"}};
  std::set<std::string> want{csi + "d^new", csi + "d^old", csi + "d^lost", "kubernetes.io/fc/x"};
  CHECK(VolumesInUse(held, node) == want);
  held.incomplete = true;
  want.insert(csi + "d^gone");
  CHECK(VolumesInUse(held, node) == want);
}

TEST_CASE("when a file system is due to grow") {
  const Quantity one = Quantity::Of(1);
  const Quantity two = Quantity::Of(2);
  const auto state = [](const char* name) {
    return fmt::format(
        "'capacity': {{'storage': '1'}}, 'allocatedResources': {{'storage': '2'}}, "
        "'allocatedResourceStatuses': {{'storage': '{}'}}",
        name);
  };
  struct Row {
    const char* why;
    std::string status;
    std::string more;
    Quantity known;
    std::optional<Growth> want;
  };
  const std::string grown = "'capacity': {'storage': '2'}";
  const std::string shared = ", 'spec': {'accessModes': ['ReadWriteMany']}";
  const std::vector<Row> rows{
      {"the resizer has handed over", state("NodeResizePending"), "", one, Growth{two}},
      {"it was cut short", state("NodeResizeInProgress"), "", one, Growth{two}},
      {"the resizer is still at it", state("ControllerResizeInProgress"), "", one, {}},
      {"it cannot be done", state("NodeResizeInfeasible"), "", one, {}},
      {"an old resizer", "'capacity': {'storage': '1'}", "", one, Growth{.size = two, .has_state = false}},
      {"it is done", grown, "", one, {}},
      {"another node has reported", grown, shared, one, Growth{.size = two, .reports = false}},
      {"and this one has followed", grown, shared, two, {}},
      {"or need not",
       grown,
       shared + ", 'metadata': {'annotations': {'volume.kubernetes.io/node-expansion-not-required': 'true'}}",
       one,
       {}},
  };
  for (const Row& row : rows) {
    INFO(row.why);
    CHECK(GrowthDue(Json("{'status': {" + row.status + "}" + row.more + "}"), Json("{'spec': {" + grown + "}}"),
                    row.known) == row.want);
  }
}

}  // namespace
}  // namespace podloop::csi
