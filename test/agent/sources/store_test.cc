#include "agent/sources/manifest_images.h"
#include "test/agent/sources/folder_rig.h"
#include "test/support/catch.h"
#include "test/support/samples.h"

namespace podloop {
namespace {

constexpr std::string_view kMisspelt = "    securityContex: {privileged: false}\n";
constexpr std::string_view kUsesConf = "    envFrom: [{configMapRef: {name: conf}}]\n";

std::string OtherKind(std::string_view version, std::string_view kind) {
  return fmt::format("---\napiVersion: {}\nkind: {}\nmetadata: {{name: web}}\n", version, kind);
}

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
      {"a forgotten ---", PodText("web") + PodText("db").substr(4), "", "put a line \"---\""},
      {"the same before a ConfigMap", PodText("web") + ConfigMapText("red").substr(4), "", "put a line"},
      {"the same before a Service", PodText("web") + OtherKind("v1", "Service").substr(4), "", "put a line"},
      {"the same in JSON", R"({"apiVersion": "v1", "kind": "List", "items": [{}], "items": []})", "", "given twice"},
      {"a forgotten dash", PodText("web", "v1", "    name: side\n"), "", "duplicate field"},
      {"a list without items", "apiVersion: v1\nkind: PodList\n", "", "items: is required"},
      {"an empty list", "apiVersion: v1\nkind: PodList\nitems: []\n", "-web:v1", ""},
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

TEST_CASE_METHOD(Folder, "a misspelt restriction holds back its new pod alone, until it is mended") {
  Write("a.yaml", PodText("web", "v1", kMisspelt) + PodText("db"));
  Reboot();
  rig->store.Publish("folder", "Input/output error");
  CHECK_THAT(Find("web")->unsupported.at(0), Contains("spec.containers[0].securityContex: unknown field"));
  CHECK(Find("db")->unsupported.empty());
  Write("a.yaml", PodText("web", "v1", kMisspelt) + PodText("db", "v1", kMisspelt));
  CHECK(rig->File("a.yaml").state == FileState::kLastGood);
  Write("a.yaml", PodText("web", "v2", kMisspelt));
  CHECK(Find("web")->unsupported.size() == 1);
  Write("a.yaml", PodText("web", "v2"));
  CHECK(rig->sink.pods.at(Find("web")->uid)->unsupported.empty());
}

TEST_CASE_METHOD(Folder, "a pod that already runs with a misspelt field is not held back, and may be edited") {
  const std::string path = "/etc/kubernetes/manifests/web.yaml";
  const std::string text = PodText("web", "v1", kMisspelt);
  SECTION("under the last release") {
    LoadSamples(*disk, "last-good-files");
    Reboot();
  }
  SECTION("with no last good version") {
    const PodUid uid = ReadContents(text, rig->store.OriginOf(path)).contents.objects.at(0).pod->uid;
    rig->node.pods[uid] = {Source::kFile, "default", "web-node", true};
  }
  Write(path, text);
  CHECK(Find("web")->unsupported.empty());
  Reboot();
  Write(path, PodText("web", "v2", kMisspelt));
  CHECK(NotingSink::Label(*Find("web")) == "web:v2");
  CHECK(Find("web")->unsupported.empty());
}

TEST_CASE_METHOD(Folder, "a pod stays if a broken file seems to have taken it over") {
  const auto [name, text, stays] = GENERATE(table<std::string, std::string, bool>({
      {"b.yaml", PodText("web", "v2", "   ports: [oops\n"), true},
      {"b.yaml", "apiVersion: v1\nkind: Pod\nmetdata: {nme: web}\n", true},
      {"b.yaml", R"({"kind":"Pod","metadata":{"name":"web"},)", true},
      {"a.yml", "{ oops", true},
      {"web.json", "", true},
      {"b.yaml", "{ oops", false},
      {"b.yaml", PodText("db", "web", "   ports: [oops\n"), false},
      {"b.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: web}\ndata: [", false},
  }));
  INFO(name << ": " << text);
  Write("a.yaml", PodText("web"));
  if (GENERATE(true, false)) Reboot();
  Write(name, text);
  Delete("a.yaml");
  Reboot();
  Write(name, text);
  CHECK(rig->sink.Steps() == (stays ? "+web:v1" : ""));
  Delete(name);
  CHECK(rig->sink.pods.empty());
}

TEST_CASE_METHOD(Folder, "a pod that is cut out of one file and pasted badly into another stays") {
  Write("a.yaml", PodText("web") + PodText("db"));
  Write("b.yaml", PodText("db", "v1", "   ports: [oops\n"));
  Write("a.yaml", PodText("web"));
  loop.RunFor(1min);
  CHECK(rig->sink.Steps() == "+db:v1 +web:v1");
  CHECK(rig->File("b.yaml").state == FileState::kLastGood);
}

TEST_CASE_METHOD(Folder, "an invalid file casts doubt only on the pods that it may name") {
  Write("gone.yaml", PodText("gone"));
  Reboot();
  const ManifestStore& store = rig->store;
  CHECK(store.MayWantPod("default", "old-node", true));
  Write("a.yaml", PodText("web, uid: one", "v1", "   ports: [oops\n"));
  CHECK(store.MayWantPod("default", "web-node", true));
  CHECK(!store.MayWantPod("default", "old-node", false));
  CHECK((store.NamesUid(PodUid("one")) && !store.NamesUid(PodUid("two"))));
  Write("b.yaml", "{ oops");
  CHECK(store.MayWantPod("default", "gone-node", true));
  Delete("gone.yaml");
  CHECK(!store.MayWantPod("default", "gone-node", false));
  CHECK(store.MayWantPod("default", "old-node", false));
  CHECK(!store.MayWantPod("default", "old-node", true));
  rig->store.Publish("folder", "Input/output error");
  CHECK(store.MayWantPod("default", "old-node", true));
}

TEST_CASE_METHOD(Folder, "the images of every manifest are spared, valid or not") {
  using Names = std::vector<std::string>;
  CHECK(!WithManifestImages(Names(), {&rig->store}));
  Write("a.yaml", PodText("web", "used"));
  Write("a.yaml", PodText("web", "edit", kMisspelt));
  Write("b.yaml", PodText("web", "shadowed"));
  Write("c.yaml", PodText("db", "'broken'", "   ports: [oops\n    mage: r.test/misspelt:1\n"));
  Write("d.yaml", OtherKind("apps/v1", "Deployment") + "spec: {template: {spec: {containers: [{image: skipped}]}}}");
  rig->store.Publish("folder", "No such file or directory");
  for (const std::string image : {"other", "used", "edit", "shadowed", "broken", "r.test/misspelt:1", "skipped"})
    CHECK_THAT(WithManifestImages(Names{"other"}, {&rig->store, nullptr}).value(), VectorContains(image));
}

TEST_CASE_METHOD(Folder, "an image that a pod mounts as a volume is spared") {
  Write("a.yaml", PodText("web", "used",
                          "    volumeMounts: [{name: v, mountPath: /v}]\n"
                          "  volumes: [{name: v, image: {reference: mounted}}]\n"));
  CHECK_THAT(WithManifestImages(std::vector<std::string>(), {&rig->store}).value(),
             VectorContains(std::string("mounted")));
}

TEST_CASE_METHOD(Folder, "a damaged copy goes with its Secret") {
  Write("a.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: key}\nstringData: {a: b}\n");
  loop.RunFor(1s);
  disk->files[disk->files.begin()->first + ".tmp"] = disk->files.begin()->second;
  disk->files.begin()->second.pop_back();
  Reboot();
  if (GENERATE(true, false)) Reboot();
  SECTION("the file went while the agent was down") { rig->store.Publish("folder", ""); }
  SECTION("the file goes later") {
    Write("a.yaml", "{");
    loop.RunFor(1s);
    CHECK(disk->files.size() == 1);
    Delete("a.yaml");
  }
  SECTION("the source is no longer configured") { EraseLastGoodVersions(rig->checkpoints, Source::kFile); }
  loop.RunFor(1s);
  CHECK(disk->files.empty());
}

TEST_CASE_METHOD(Folder, "many duplicates, invalid files and renames are each reported once") {
  constexpr size_t kFiles = 3000;
  Catalogue& catalogue = rig->store.catalogue();
  const auto offer = [&](const std::string& path, const std::string& text) {
    catalogue.Offer(path, ReadContents(text, rig->store.OriginOf(path)));
  };
  for (size_t i = 0; i < kFiles; ++i) offer(fmt::format("{}.json", i), ConfigMapText("red"));
  CHECK(catalogue.TakeChanges(loop.Now()).problems.size() == kFiles - 1);
  for (size_t i = 0; i < kFiles; ++i) catalogue.SetUnsettled(fmt::format("{}.json", i), FileState::kRemoved);
  for (size_t i = 0; i < kFiles; ++i) offer(fmt::format("{}.yaml", i), ConfigMapText("[oops"));
  for (size_t i = 0; i < kFiles; ++i) catalogue.Forget(fmt::format("{}.json", i));
  const Catalogue::Changes changes = catalogue.TakeChanges(loop.Now());
  CHECK(changes.problems.size() == kFiles);
  CHECK(changes.objects.empty());
  CHECK(catalogue.Report().size() == kFiles);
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

TEST_CASE_METHOD(Folder, "a file that is being written when the agent starts keeps the set incomplete") {
  rig->store.catalogue().SetUnsettled("a.yaml", FileState::kWriting);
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

TEST_CASE_METHOD(Folder, "the stored samples of last good versions open whole") {
  LoadSamples(*disk, "last-good-files");
  Reboot();
  const FileContents* good = rig->store.catalogue().GoodVersion("/etc/kubernetes/manifests/web.yaml");
  REQUIRE(good != nullptr);
  REQUIRE(good->objects.size() == 3);
  CHECK(NotingSink::Label(*good->objects[0].pod) == "web:v1");
  CHECK(good->objects[1].data->data.at("key") == "red");
  CHECK(good->objects[2].data->data.at("password") == "example");
  CHECK(good->tolerated.contains("spec.containers[app].securityContex"));

  const FileContents* held = rig->store.catalogue().GoodVersion("/etc/kubernetes/manifests/held.yaml");
  REQUIRE(held != nullptr);
  CHECK(held->identity == 77);
  CHECK(held->objects.at(0).pod->unsupported.size() == 1);
}

}  // namespace
}  // namespace podloop
