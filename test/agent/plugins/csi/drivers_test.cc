#include "test/agent/plugins/csi/rig.h"

namespace podloop::csi {
namespace {

TEST_CASE_METHOD(GrpcRig, "a driver is listed while an instance of it is registered") {
  driver.info.set_max_volumes(16);
  PutPairs({{"disk.test/rack", "r1"}}, driver.info.mutable_topology()->mutable_segments());
  Register();
  const auto listed = [&] { return Object("csinodes")["spec"]["drivers"].Value(); };
  const json::value entry = Json(
      "[{'name': 'disk.test', 'nodeID': 'machine', 'topologyKeys': ['disk.test/rack'], 'allocatable': {'count': 16}}]");
  CHECK(listed() == entry);
  CHECK(JsonView(Object("csinodes")["metadata"]["ownerReferences"].Items().at(0))["uid"].Text() == node.uid());
  const auto annotation = [&] { return Object("nodes")["metadata"]["annotations"]["csi.volume.kubernetes.io/nodeid"]; };
  CHECK(annotation().Text() == R"({"disk.test":"machine"})");

  const Plugin old = plugin;
  Register();
  storage->plugins().Deregister(old, &plugin);
  CHECK(SetUp(ClaimOf("a")));
  CHECK(fake.served["PUT csinodes"] == 1);

  storage->plugins().Deregister(plugin, nullptr);
  CHECK(Until([&] { return listed() == json::array() && !annotation(); }));
  CHECK(Object("nodes")["metadata"]["labels"]["disk.test/rack"].Text() == "r1");
}

TEST_CASE_METHOD(GrpcRig, "a driver that does not fit the node is told why") {
  const std::string why = GENERATE("version 1", "letters", "no node id", "the Node's label is r2");
  if (why == "version 1") plugin.versions = {"0.3.0", "2.0.0"};
  if (why == "letters") plugin.name = "../disk";
  if (why == "no node id") driver.info.clear_node_id();
  fake.Patch({"nodes", "", "node"}, Json("{'metadata': {'labels': {'rack': 'r2'}}}"));
  PutPairs({{"rack", "r1"}}, driver.info.mutable_topology()->mutable_segments());
  CHECK_THAT(Run(storage->plugins().Register(plugin)).error().message, Contains(why));
  CHECK(Object("csinodes")["spec"]["drivers"].Items().empty());
}

TEST_CASE_METHOD(SimRig, "a driver registers during an outage, and a CSINode of an earlier Node is replaced") {
  fake.SetDown(true);
  fake.store.Put({"csinodes", "", "node"},
                 Json("{'metadata': {'ownerReferences': [{'uid': 'old'}]}, 'spec': {'drivers': [{'name': 'gone'}]}}"));
  Register();
  fake.SetDown(false);
  loop.RunFor(2min);
  const json::array& drivers = Object("csinodes")["spec"]["drivers"].Items();
  CHECK((drivers.size() == 1 && JsonView(drivers[0])["name"].Text() == "disk.test"));
}

}  // namespace
}  // namespace podloop::csi
