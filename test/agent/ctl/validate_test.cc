#include "agent/ctl/validate/validate.h"

#include "base/files.h"
#include "base/json.h"
#include "test/support/catch.h"
#include "test/support/temp_folder.h"

namespace podloop::ctl {
namespace {

constexpr std::string_view kPod =
    "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec:\n  containers: [{name: app, image: web}]\n";

struct Printed {
  int code;
  std::string out;
  std::string err;
};

Printed Validated(const ValidateOptions& options, std::string_view input = "") {
  const TempFolder streams;
  std::FILE* in = std::fopen(streams.Write("in", input).c_str(), "r");
  std::FILE* out = std::fopen((streams / "out").c_str(), "w");
  std::FILE* err = std::fopen((streams / "err").c_str(), "w");
  const int code = RunValidate(options, in, out, err);
  for (std::FILE* stream : {in, out, err}) std::fclose(stream);
  return {code, *ReadFile(streams / "out"), *ReadFile(streams / "err")};
}

TEST_CASE("warnings fail only with --strict, and messages go to stderr") {
  const std::string text = std::string(kPod) + "  hostNetwrok: true\n";
  const Printed lenient = Validated({.paths = {"-"}}, text);
  CHECK(lenient.code == 0);
  CHECK(lenient.out.empty());
  CHECK_THAT(lenient.err, Contains("warning: <stdin>:6: spec.hostNetwrok: unknown field; did you mean hostNetwork?"));
  CHECK(Validated({.paths = {"-"}, .strict = true}, text).code == 1);
  CHECK(Validated({.paths = {"-"}, .strict = true}, kPod).code == 0);
}

TEST_CASE("JSON output holds the accepted objects with defaults, under their own names") {
  const Printed outcome = Validated({.paths = {"-"}, .json = true}, std::string(kPod) + "---\nkind: Pod\n");
  CHECK(outcome.code == 1);
  const json::value list = *ParseJson(outcome.out);
  CHECK(JsonView(list)["kind"].Text() == "List");
  REQUIRE(JsonView(list)["items"].Items().size() == 1);
  const JsonView pod = JsonView(list)["items"].Items()[0];
  CHECK(pod["metadata"]["name"].Text() == "web");
  CHECK(pod["spec"]["restartPolicy"].Text() == "Always");
}

TEST_CASE("a folder is read as the agent reads it") {
  const TempFolder folder;
  folder.Write("a.yaml", kPod);
  folder.Write("a.yaml.bak", kPod);
  folder.Write("inner/b.yaml", "[");
  const Printed clean = Validated({.paths = {folder.path()}, .strict = true});
  CHECK(clean.code == 0);
  CHECK_THAT(clean.err, Contains("a.yaml.bak: skipped: backup file") && Contains("inner: skipped"));

  folder.Write("b", kPod);
  const Printed clash = Validated({.paths = {folder.path()}});
  CHECK(clash.code == 1);
  CHECK_THAT(clash.err, Contains(folder / "b:1") && Contains("already defined in " + folder / "a.yaml:1"));
}

TEST_CASE("a folder in which nothing is read is an error") {
  const TempFolder folder;
  CHECK(Validated({.paths = {folder.path()}}).code == 1);
  folder.Write("a.yaml.bak", kPod);
  folder.Write("inner/b.yaml", kPod);
  const Printed outcome = Validated({.paths = {folder / "inner", folder.path()}});
  CHECK(outcome.code == 1);
  CHECK_THAT(outcome.err, Contains(folder.path() + ": holds no Pod") && Contains("1 error,"));
}

TEST_CASE("two pods with one explicit UID are an error, as they are for the agent") {
  const std::string rest = ", uid: one}, spec: {containers: [{name: app, image: web}]}}\n";
  const std::string start = "---\n{apiVersion: v1, kind: Pod, metadata: {name: ";
  const Printed outcome = Validated({.paths = {"-"}}, start + "web" + rest + start + "copy" + rest);
  CHECK(outcome.code == 1);
  CHECK_THAT(outcome.err, Contains("<stdin>:4: metadata.uid: is already the UID of Pod default/web"));
}

TEST_CASE("a path that cannot be read is an error, and the others are still checked") {
  const TempFolder folder;
  const Printed outcome = Validated({.paths = {folder / "absent", "/dev/zero", folder.Write("a", kPod)}});
  CHECK(outcome.code == 1);
  CHECK_THAT(outcome.err, Contains("absent: cannot be read") && Contains("larger than") && Contains("1 valid object,"));
}

constexpr std::string_view kDeployment = R"(apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: app, image: web}]}}
)";

TEST_CASE("an app is known by its place or its objects, and a manifest file stays one") {
  const TempFolder folder;
  const std::string broken = std::string(kDeployment) + "  replicas: -1\n";
  folder.Write("apps/shop/deep/web.yaml", broken);
  folder.Write("tree/templates/web.yaml", broken);
  folder.Write("manifests/web.yaml", broken + "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: conf}}\n");
  folder.Write("tree/pod.yaml", kPod);
  const auto check = [&](const std::string& path, std::string_view input = "", bool as_app = false) {
    return Validated(
        {.paths = {path}, .as_app = as_app, .apps_dir = folder / "apps", .manifest_dir = folder / "manifests"}, input);
  };
  for (const std::string& path : {folder / "apps", folder / "apps/shop", folder / "tree"}) {
    const Printed outcome = check(path);
    CHECK(outcome.code == 1);
    CHECK_THAT(outcome.err, Contains("error: " + path) && Contains("web.yaml:7: spec.replicas"));
  }
  CHECK(check("-", "---\n# Source: shop/templates/web.yaml\n" + broken).code == 1);
  CHECK(check("-", broken, true).code == 1);
  CHECK(check("-", broken).code == 1);
  CHECK(check(folder / "tree/templates/web.yaml").code == 1);
  CHECK(check("-", broken + "---\n" + std::string(kPod)).code == 0);
  CHECK(check(folder / "manifests").code == 0);
}

TEST_CASE("files that are named together are one app if they look like one") {
  const TempFolder folder;
  std::string uses_conf(kDeployment);
  uses_conf.insert(uses_conf.find("image:"), "envFrom: [{configMapRef: {name: conf}}], ");
  const std::string web = folder.Write("web.yaml", uses_conf);
  const std::string conf = folder.Write("conf.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: conf}}");
  CHECK_THAT(Validated({.paths = {web}}).err, Contains("the app has no ConfigMap"));
  CHECK_THAT(Validated({.paths = {web, conf}}).err, Contains("2 valid objects, 0 errors"));
}

TEST_CASE("--strict passes an app only if it is known to be meant as one") {
  const TempFolder folder;
  folder.Write("web.yaml", kDeployment);
  CHECK(Validated({.paths = {folder.path()}}).code == 0);
  CHECK(Validated({.paths = {folder.path()}, .strict = true}).code == 1);
  CHECK(Validated({.paths = {folder.path()}, .strict = true, .as_app = true}).code == 0);
}

}  // namespace
}  // namespace podloop::ctl
