#include <catch2/catch.hpp>

#include "test/agent/sources/fixtures.h"
#include "test/support/samples.h"
#include "test/support/sim_loop.h"

namespace podloop {
namespace {

using Catch::Contains;

constexpr std::string_view kMisspelt = "    securityContex: {privileged: false}\n";
constexpr std::string_view kUsesConf = "    envFrom: [{configMapRef: {name: conf}}]\n";

std::string OtherKind(std::string_view version, std::string_view kind) {
  return fmt::format("---\napiVersion: {}\nkind: {}\nmetadata: {{name: web}}\n", version, kind);
}

struct Folder {
  void Write(const std::string& name, std::string_view text) {
    rig->store.catalogue().Offer(name, ReadContents(text, rig->store.OriginOf(name)));
    rig->store.Publish("folder", "");
  }
  void Delete(const std::string& name) {
    rig->store.catalogue().Forget(name);
    rig->store.Publish("folder", "");
  }
  void Reboot() {
    loop.RunFor(1s);
    rig.reset();
    rig = std::make_unique<StoreRig>(loop, disk);
  }

  SimLoop loop;
  std::shared_ptr<MemoryDisk> disk = std::make_shared<MemoryDisk>();
  std::unique_ptr<StoreRig> rig = std::make_unique<StoreRig>(loop, disk);
};

TEST_CASE_METHOD(Folder, "an edit is used unless it looks like a mistake, before and after a reboot") {
  struct Row {
    const char* why;
    std::string edit;
    std::string steps;
    std::string error;
  };
  const Row row = GENERATE(values<Row>({
      {"a new image", PodText("web", "v2"), "+web:v2 -web:v1", ""},
      {"reformatting", "# note\n" + PodText("web", "'v1'", "  restartPolicy: Always\n"), "", ""},
      {"a second pod", PodText("web") + PodText("db"), "+db:v1", ""},
      {"a Service beside it", PodText("web", "v2") + OtherKind("v1", "Service"), "+web:v2 -web:v1", ""},
      {"a new name", PodText("www"), "+www:v1 -web:v1", ""},
      {"bad syntax", PodText("web", "v2", "   ports: [oops\n"), "", "a.yaml:"},
      {"a bad second document", PodText("web", "v2") + PodText("db", "''"), "", "image"},
      {"a misspelt field", PodText("web", "v2", kMisspelt), "", "securityContext"},
      {"a misspelt kind", OtherKind("v1", "Pdo"), "", "Pod"},
      {"an unknown kind beside it", PodText("web", "v2") + OtherKind("v1", "Gadget"), "", "new in this edit"},
      {"a Deployment in its place", OtherKind("apps/v1", "Deployment"), "", "drops Pod default/web"},
      {"an empty file", "", "", "a.yaml"},
      {"only comments", "# apiVersion: v1\n", "", "a.yaml"},
  }));
  INFO(row.why);
  Write("a.yaml", PodText("web"));
  const PodPtr first = rig->sink.pods.begin()->second;
  rig->sink.steps.clear();
  Write("a.yaml", row.edit);
  Write("a.yaml", row.edit);
  loop.RunFor(kSettleTime);
  CHECK(rig->sink.Steps() == row.steps);
  CHECK(rig->sink.complete == true);
  if (row.steps.empty()) CHECK(rig->sink.pods.begin()->second == first);
  if (row.error.empty()) {
    CHECK(rig->errors.empty());
    return;
  }
  CHECK_THAT(Join(rig->errors, "\n"), Contains(row.error));
  CHECK(std::set(rig->errors.begin(), rig->errors.end()).size() == rig->errors.size());
  Reboot();
  Write("a.yaml", row.edit);
  CHECK(rig->sink.Steps() == "+web:v1");
  CHECK(rig->sink.pods.contains(first->uid));
  CHECK(rig->File("a.yaml").state == FileState::kLastGood);
  Write("a.yaml", PodText("web", "v3"));
  CHECK(rig->sink.Steps() == "+web:v1 +web:v3 -web:v1");
  CHECK(rig->File("a.yaml").problems.empty());
}

TEST_CASE_METHOD(Folder, "an unknown field that a file came with is only a warning, and may stay") {
  Write("a.yaml", PodText("web", "v1", kMisspelt));
  Reboot();
  Write("a.yaml", PodText("web", "v2", kMisspelt));
  CHECK(rig->sink.Steps() == "+web:v2");
  CHECK(rig->File("a.yaml").problems.at(0).severity == Severity::kWarning);
}

TEST_CASE_METHOD(Folder, "the set is incomplete while a file has no good version or the folder cannot be read") {
  Write("bad.yaml", "{");
  Write("good.yaml", PodText("web"));
  CHECK(rig->sink.complete == false);
  MetricsWriter writer;
  WriteManifestMetrics(writer, {{Source::kFile, rig->store.Report()}});
  CHECK_THAT(writer.Take(), Contains("podloop_manifest_errors{source=\"file\"} 1\n"));
  Delete("bad.yaml");
  CHECK(rig->sink.complete == true);
  rig->store.Publish("folder", "Input/output error");
  CHECK(rig->sink.complete == false);
  CHECK(rig->sink.Steps() == "+web:v1");
}

TEST_CASE_METHOD(Folder, "of two files that name one pod, the first by name wins whichever came first") {
  const bool a_first = GENERATE(true, false);
  if (a_first) Write("a.yaml", PodText("web", "a"));
  Write("b.yaml", PodText("web", "b"));
  Write("a.yaml", PodText("web", "a"));
  CHECK(rig->sink.Steps() == (a_first ? "+web:a" : "+web:b +web:a -web:b"));
  REQUIRE(rig->errors.size() == 1);
  CHECK_THAT(rig->errors[0], Contains("a.yaml") && Contains("b.yaml"));
  CHECK(rig->File("b.yaml").objects.at(0).shadowed_by == "a.yaml");
  Delete("a.yaml");
  CHECK(rig->sink.steps.back() == "-web:a");
  CHECK(rig->File("b.yaml").problems.empty());
}

TEST_CASE_METHOD(Folder, "a misspelt copy does not take a pod's place, though its name sorts first") {
  Write("web.yaml", PodText("web"));
  Write("tmp1234", PodText("web", "v2", kMisspelt));
  CHECK(rig->sink.Steps() == "+web:v1");
  CHECK(rig->File("tmp1234").state == FileState::kInvalid);
}

TEST_CASE_METHOD(Folder, "a pod that moves to another file is not restarted") {
  Write("a.yaml", PodText("web") + PodText("db"));
  Write("a.yaml", PodText("web"));
  loop.RunFor(kSettleTime / 2);
  Write("b.yaml", PodText("db"));
  loop.RunFor(1min);
  CHECK(rig->sink.Steps() == "+db:v1 +web:v1");
  CHECK(rig->store.catalogue().Find({ObjectKey::Kind::kPod, "default", "db"}).pod->origin == "b.yaml");
}

TEST_CASE_METHOD(Folder, "a copy with another name and the same explicit UID is refused") {
  Write("b.yaml", PodText("web, uid: one"));
  Write("a.yaml", PodText("copy, uid: one"));
  CHECK(rig->sink.pods.at(PodUid("one"))->manifest_name == "web");
  CHECK_THAT(rig->errors.at(0), Contains("metadata.uid") && Contains("default/web"));
}

TEST_CASE_METHOD(Folder, "a change to one file does not send the whole set, unless a UID changes hands") {
  Write("a.yaml", PodText("web, uid: one"));
  Write("a.yaml", PodText("web, uid: one", "v2"));
  rig->store.catalogue().Mark("b.yaml", FileState::kWriting);
  rig->store.Publish("folder", "");
  Write("b.yaml", PodText("db, uid: two"));
  Delete("b.yaml");
  CHECK(rig->sink.whole_sets == 1);
  Write("a.yaml", PodText("www, uid: one"));
  loop.RunFor(1min);
  CHECK(rig->sink.pods.at(PodUid("one"))->manifest_name == "www");
}

TEST_CASE_METHOD(Folder, "a file that is being written when the agent starts keeps the set incomplete") {
  rig->store.catalogue().Mark("a.yaml", FileState::kWriting);
  rig->store.Publish("folder", "");
  CHECK(rig->sink.complete == false);
  Write("a.yaml", PodText("web"));
  CHECK(rig->sink.complete == true);
}

TEST_CASE_METHOD(Folder, "data objects answer their own namespace's pods, and a change resyncs only their users") {
  Write("pods.yaml",
        PodText("user", "v1", kUsesConf) + PodText("other") + PodText("far, namespace: x", "v1", kUsesConf));
  const auto conf = [&](const char* ns, const char* name) {
    const PodPtr pod = rig->store.catalogue().Find({ObjectKey::Kind::kPod, ns, name}).pod;
    return loop.Await(rig->store.Data(pod, DataKind::kConfigMap, "conf"));
  };
  CHECK(conf("default", "user").Is(Code::kNotFound));
  rig->sink.steps.clear();
  Write("conf.yaml", ConfigMapText("red"));
  Write("conf.yaml", ConfigMapText("'red'"));
  Write("conf.yaml", ConfigMapText("blue"));
  Write("conf.yaml", ConfigMapText("[oops"));
  CHECK(rig->sink.Steps() == "~user:v1 ~user:v1");
  Reboot();
  rig->store.Publish("folder", "Input/output error");
  CHECK((*conf("default", "user"))->data.at("key") == "blue");
  CHECK(conf("x", "far").Is(Code::kNotFound));
}

TEST_CASE_METHOD(Folder, "an unchanged file is not stored again, and a removed one leaves nothing") {
  Write("a.yaml", PodText("web"));
  Reboot();
  Write("a.yaml", "# note\n" + PodText("web"));
  loop.RunFor(1s);
  CHECK(disk->writes == 1);
  Delete("a.yaml");
  loop.RunFor(1s);
  CHECK(disk->files.empty());
}

TEST_CASE_METHOD(Folder, "the stored sample of a last good version opens whole") {
  LoadSamples(*disk, "last-good-files");
  Reboot();
  const FileContents* good = rig->store.catalogue().GoodVersion("/etc/kubernetes/manifests/web.yaml");
  REQUIRE(good != nullptr);
  REQUIRE(good->objects.size() == 3);
  CHECK(NotingSink::Label(*good->objects[0].pod) == "web:v1");
  CHECK(good->objects[1].data->data.at("key") == "red");
  CHECK(good->objects[2].data->data.at("password") == "example");
  CHECK(good->oddities == std::set<std::string>{"spec.containers[app].securityContex"});
}

}  // namespace
}  // namespace podloop
