// Manifests that ask for a UID that another pod has.

#include "agent/sources/cluster_uid_guard.h"
#include "test/agent/sources/folder_rig.h"
#include "test/support/catch.h"

namespace podloop {
namespace {

TEST_CASE_METHOD(Folder, "a copy with another name and the same explicit UID is refused") {
  Write("b.yaml", PodText("web, uid: one"));
  Write("a.yaml", PodText("copy, uid: one"));
  CHECK(rig->sink.pods.at(PodUid("one"))->manifest_name == "web");
  CHECK_THAT(rig->errors.at(0), Contains("metadata.uid") && Contains("default/web"));
}

TEST_CASE_METHOD(Folder, "a copy with a computed UID is refused, also if an earlier release stored it as good") {
  Write("b.yaml", PodText("web"));
  const PodUid uid = Find("web")->uid;
  const std::string copy = PodText("copy, uid: " + uid.value);
  if (GENERATE(true, false)) {
    rig->store.catalogue().Restore("a.yaml", ReadContents(copy, rig->store.OriginOf("a.yaml")).contents);
  }
  Write("a.yaml", copy);
  CHECK(rig->File("a.yaml").state == FileState::kInvalid);
  Delete("a.yaml");
  CHECK(rig->sink.Steps() == "+web:v1");
  CHECK(rig->sink.pods.at(uid)->manifest_name == "web");
}

TEST_CASE_METHOD(Folder, "a manifest takes no UID from a pod on the node, and waits until those are known") {
  Write("a.yaml", PodText("web"));
  rig->node.listed = false;
  Write("a.yaml", PodText("web, uid: 1-2-3", "v2"));
  CHECK(rig->File("a.yaml").wait == FileWait::kRuntime);
  rig->node.listed = true;
  rig->node.pods[PodUid("1-2-3")] = {Source::kApi, "default", "web-node"};
  Write("a.yaml", PodText("web, uid: 1-2-3", "v2"));
  CHECK_THAT(rig->errors.at(0), Contains("already the UID of the cluster's pod default/web-node"));
  CHECK(rig->sink.Steps() == "+web:v1");
  rig->node.pods.clear();
  Write("a.yaml", PodText("web, uid: 1-2-3", "v2"));
  CHECK(rig->sink.Steps() == "+web:v1 +web:v2 -web:v1");
}

TEST_CASE_METHOD(Folder, "a cluster's pod waits while a static pod has its UID") {
  Write("a.yaml", PodText("web"));
  const PodPtr pod = Find("web");
  rig->node.pods[pod->uid] = {Source::kFile, "default", "copy-node"};
  NotingSink next;
  ClusterUidGuard guard(loop, rig->node, rig->recorder, next);
  guard.Put(pod);
  guard.Remove(pod->uid);
  guard.Replace(Source::kApi, {pod}, true);
  loop.RunFor(1min);
  CHECK(next.Steps().empty());
  rig->node.pods.clear();
  loop.RunFor(1min);
  CHECK(next.Steps() == "+web:v1");
}

TEST_CASE_METHOD(Folder, "a change to one file does not send the whole set, unless a UID changes hands") {
  Write("a.yaml", PodText("web, uid: one"));
  Write("a.yaml", PodText("web, uid: one", "v2"));
  rig->store.catalogue().SetUnsettled("b.yaml", FileState::kWriting);
  rig->store.Publish("folder", "");
  Write("b.yaml", PodText("db, uid: two"));
  Delete("b.yaml");
  CHECK(rig->sink.whole_sets == 1);
  Write("a.yaml", PodText("www, uid: one"));
  loop.RunFor(1min);
  CHECK(rig->sink.pods.at(PodUid("one"))->manifest_name == "www");
}

}  // namespace
}  // namespace podloop
