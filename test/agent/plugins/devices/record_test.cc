#include "agent/plugins/devices/device_choice.h"
#include "agent/plugins/devices/grant.h"
#include "base/files.h"
#include "test/support/catch.h"

namespace podloop {
namespace {

std::string DeviceSample(const std::string& name) { return *ReadFile("test/samples/device-plugins/" + name); }

TEST_CASE("a kubelet's checkpoint is read, and written back with the same checksum") {
  const std::string text = DeviceSample("kubelet-1.34.json");
  const Result<DeviceRecord> record = DecodeDeviceRecord(text);
  REQUIRE(record);
  REQUIRE(record->pods.size() == 1);
  const Assignment& held = record->pods.begin()->second.at(0);
  CHECK(held.container == "app");
  CHECK(held.resource == "vendor.test/gpu");
  CHECK(held.devices == decltype(held.devices){{"zero", {1}}});
  cri::ContainerEdits edits;
  REQUIRE(ReadGrant(held.grant.value_or(""), edits));
  CHECK(edits.env == StringMap{{"GPUS", "zero"}});
  CHECK(edits.devices == std::vector<cri::Device>{{"/dev/gpu-zero", "/dev/zero", "rw"}});

  const json::value theirs = *ParseJson(text);
  const json::value ours = *ParseJson(EncodeDeviceRecord(*record));
  CHECK(ours.at("Data") == theirs.at("Data"));
  CHECK(ours.at("Checksum") == theirs.at("Checksum"));
}

TEST_CASE("what only podloop knows is kept apart from the kubelet's entries") {
  const DeviceRecord record{.pods = {{PodUid("granted"), {{"app", "vendor.test/gpu", {{"a", {0, 1}}}, ""}}},
                                     {PodUid("asking"), {{"app", "vendor.test/gpu", {{"b", {}}}}}}},
                            .resources = {{"vendor.test/gpu", {{"a", "b"}, true}}},
                            .boot_id = "boot"};
  CHECK(*DecodeDeviceRecord(DeviceSample("podloop-1.json")) == record);
  const std::string text = EncodeDeviceRecord(record);
  CHECK(text == DeviceSample("podloop-1.json"));
  CHECK(ParseJson(text)->at("Data").at("PodDeviceEntries").as_array().size() == 1);
}

TEST_CASE("a damaged checkpoint is not taken for an empty one") {
  CHECK_FALSE(DecodeDeviceRecord(GENERATE("", "{\"Data\":{", "[]", "{}", R"({"Data":{"PodDeviceEntries":[{}]}})")));
  CHECK(DecodeDeviceRecord(R"({"Data":{"PodDeviceEntries":null,"RegisteredDevices":{}},"Checksum":1})"));
}

TEST_CASE("devices are chosen from the reusable, the preferred and the rest, in that order") {
  struct Row {
    const char* why;
    size_t count;
    DeviceIds taken;
    DeviceIds reusable;
    std::vector<std::string> preferred;
    DeviceIds want;
  };
  const Row row = GENERATE(values<Row>({
      {"the lowest healthy ids", 2, {}, {}, {}, {"a", "c"}},
      {"none that is taken", 2, {"a"}, {}, {}, {"c", "d"}},
      {"a preference counts", 1, {}, {}, {"d"}, {"d"}},
      {"but not for what is taken, unhealthy or unknown", 1, {"d"}, {}, {"d", "b", "z"}, {"a"}},
      {"nor beyond the count", 1, {}, {}, {"d", "c"}, {"d"}},
      {"reuse outranks it", 2, {"c"}, {"c"}, {"d", "a"}, {"c", "d"}},
      {"no more is reused than is needed", 1, {"c", "d"}, {"c", "d"}, {}, {"c"}},
      {"an unhealthy device is not reused", 1, {"b"}, {"b"}, {}, {"a"}},
  }));
  INFO(row.why);
  const DeviceList listed{{"a", {true}}, {"b", {false}}, {"c", {true}}, {"d", {true}}};
  CHECK(ChooseDevices(WishFor(row.count, listed, row.taken, row.reusable), row.preferred) == row.want);
}

}  // namespace
}  // namespace podloop
