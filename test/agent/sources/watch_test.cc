#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "agent/sources/file_source.h"
#include "agent/sources/scan.h"
#include "agent/sources/url_source.h"
#include "base/files.h"
#include "base/net/http_server.h"
#include "test/agent/sources/fixtures.h"
#include "test/support/catch.h"
#include "test/support/net/scripted_server.h"
#include "test/support/real_loop.h"
#include "test/support/samples.h"
#include "test/support/temp_folder.h"

namespace podloop {
namespace {

namespace fs = std::filesystem;

// The periodic rescan is an hour away, so whatever happens here is due to events.
struct Watched {
  void Start(std::string_view path = "pods") {
    source.emplace(loop, SourceSettings{.static_pod_path = temp / path, .file_check_frequency = 1h}, rig->store,
                   append_pause);
    REQUIRE(RunUntil(loop, [&] { return rig->sink.complete.has_value(); }));
  }
  void Stop() {
    Await(loop, rig->checkpoints.FlushAll());
    source.reset();
    rig.reset();
    rig = std::make_unique<StoreRig>(loop, disk);
  }
  void Place(std::string_view name, std::string_view text) { fs::rename(temp.Write("draft", text), temp / name); }
  void Relink(std::string_view name, std::string_view target) {
    fs::create_symlink(target, temp / "draft");
    fs::rename(temp / "draft", temp / name);
  }
  void Expect(std::string_view steps) {
    RunUntil(loop, [&] { return rig->sink.Steps() == steps; }, 20s);
    REQUIRE(rig->sink.Steps() == steps);
    rig->sink.steps.clear();
  }
  void ExpectState(std::string_view name, FileState state) {
    REQUIRE(RunUntil(loop, [&] { return rig->File(name).state == state; }));
  }
  void ExpectNothing() {
    Await(loop, source->Rescan());
    Await(loop, Sleep(loop, kSettleTime + 100ms));
    Await(loop, source->Rescan());
    CHECK(rig->sink.Steps().empty());
  }
  void StartWithWeb() {
    temp.Write("pods/web.yaml", PodText("web"));
    Start();
    Expect("+web:v1");
  }

  Duration append_pause = 1h;
  TempFolder temp;
  UvLoop loop;
  std::shared_ptr<MemoryDisk> disk = std::make_shared<MemoryDisk>();
  std::unique_ptr<StoreRig> rig = std::make_unique<StoreRig>(loop, disk);
  std::optional<FileSource> source;
};

TEST_CASE_METHOD(Watched, "files are added, edited and removed") {
  StartWithWeb();
  Place("pods/db", PodText("db"));
  Expect("+db:v1");
  temp.Write("pods/web.yaml", PodText("web", "v2"));
  Expect("+web:v2 -web:v1");
  fs::create_hard_link(temp.Write("elsewhere", PodText("linked")), temp / "pods/linked");
  Expect("+linked:v1");
  fs::remove(temp / "pods/db");
  Expect("-db:v1");
  fs::rename(temp / "pods/web.yaml", temp / "pods/web.yaml.bak");
  Expect("-web:v2");
  CHECK(rig->errors.empty());
}

TEST_CASE_METHOD(Watched, "an editor's saves restart nothing, and a changed one replaces the pod once") {
  StartWithWeb();
  const auto save = [&](std::string_view text) {
    fs::remove(temp.Write("pods/4913", ""));
    fs::rename(temp / "pods/web.yaml", temp / "pods/web.yaml~");
    Await(loop, source->Rescan());
    temp.Write("pods/web.yaml", text);
    fs::remove(temp / "pods/web.yaml~");
    Await(loop, source->Rescan());
  };
  for (int round = 0; round < 100; ++round) save(PodText("web"));
  CHECK(rig->errors.empty());
  save("{");
  ExpectNothing();
  save(PodText("web", "v2"));
  Expect("+web:v2 -web:v1");
}

TEST_CASE_METHOD(Watched, "a file that is open for writing is not read, by an event, a rescan or a new agent") {
  StartWithWeb();
  auto file = OpenFile(temp / "pods/web.yaml", O_WRONLY | O_TRUNC);
  REQUIRE(WriteAll(file->get(), PodText("web", "cut"), ""));
  ExpectNothing();
  CHECK(rig->File("web.yaml").state == FileState::kWriting);
  Stop();
  Start();
  Expect("+web:v1");
  REQUIRE(WriteAll(file->get(), PodText("db"), ""));
  *file = UniqueFd();
  Expect("+db:v1 +web:cut -web:v1");
}

TEST_CASE_METHOD(Watched, "an emptied file keeps its pod and is reported") {
  StartWithWeb();
  temp.Write("pods/web.yaml", "");
  ExpectState("web.yaml", FileState::kLastGood);
  CHECK(rig->sink.Steps().empty());
}

TEST_CASE_METHOD(Watched, "a renamed file restarts nothing, even if it is broken") {
  StartWithWeb();
  fs::rename(temp / "pods/web.yaml", temp / "pods/x.yaml");
  ExpectState("x.yaml", FileState::kLoaded);
  temp.Write("pods/x.yaml", "{");
  ExpectState("x.yaml", FileState::kLastGood);
  fs::rename(temp / "pods/x.yaml", temp / "pods/a.yaml");
  ExpectNothing();
  CHECK(rig->store.Report().files.size() == 1);
  CHECK(rig->errors.size() == 2);
}

TEST_CASE_METHOD(Watched, "a file that is renamed and broken in one step keeps its pod") {
  StartWithWeb();
  const bool down = GENERATE(true, false);
  if (down) Stop();
  fs::rename(temp / "pods/web.yaml", temp / "pods/x.yaml");
  temp.Write("pods/x.yaml", "{ oops");
  if (down) {
    Start();
    Expect("+web:v1");
  }
  ExpectNothing();
  CHECK(rig->File("x.yaml").state == FileState::kLastGood);
}

TEST_CASE_METHOD(Watched, "a file that is built anew by appends stops nothing, however it is cut") {
  const std::string tail = "    args: [a]\n";
  temp.Write("pods/all.yaml", PodText("db") + PodText("web", "v1", tail));
  Start();
  Expect("+db:v1 +web:v1");
  temp.Write("pods/all.yaml", "");
  for (const std::string& part : {PodText("db"), PodText("web"), tail}) {
    std::ofstream(temp / "pods/all.yaml", std::ios::app) << part;
    ExpectNothing();
  }
  CHECK(rig->File("all.yaml").state == FileState::kLoaded);
  temp.Write("pods/all.yaml", PodText("db"));
  Stop();
  Start();
  Expect("+db:v1 +web:v1");
  CHECK(rig->File("all.yaml").wait == FileWait::kAppends);
  Place("pods/all.yaml", PodText("db"));
  Expect("-web:v1");
}

TEST_CASE_METHOD(Watched, "a file that has lost a container is cut short, though it ends as before") {
  const std::string last = "    imagePullPolicy: Never\n";
  temp.Write("pods/web.yaml", PodText("web", "v1", last + "  - name: side\n    image: side\n" + last));
  Start();
  Expect("+web:v1");
  temp.Write("pods/web.yaml", PodText("web", "v1", last));
  ExpectNothing();
  CHECK(rig->File("web.yaml").wait == FileWait::kAppends);
}

TEST_CASE_METHOD(Watched, "a document that is dropped in place goes once the file has rested") {
  append_pause = 500ms;
  temp.Write("pods/all.yaml", PodText("db") + PodText("web"));
  Start();
  Expect("+db:v1 +web:v1");
  temp.Write("pods/all.yaml", PodText("db"));
  Expect("-web:v1");
}

TEST_CASE_METHOD(Watched, "nothing is read where a mount is missing, until the operator says that it is meant") {
  const auto [root, point] = GENERATE(table<std::string, std::string>({
      {"disk/pods", "disk/pods"},
      {"disk/pods", "disk"},
      {"link", "disk"},
  }));
  temp.Write("disk/pods/web.yaml", PodText("web"));
  Relink("link", "disk/pods");
  Start(root);
  Stop();
  const auto lose_mount = [&](std::set<int64_t> heeded) {
    rig->checkpoints.Save({"manifest-mounts", 1}, temp / root,
                          StoreMounts({{{fs::canonical(temp / point), 1}}, std::move(heeded)}));
    Stop();
    Start(root);
  };
  temp.Write("disk/pods/web.yaml", PodText("web", "stale"));
  lose_mount({});
  Expect("+web:v1");
  CHECK_THAT(rig->store.Report().problem, Contains("is not mounted") && Contains("touch "));
  temp.Write(fmt::format("disk/pods/{}", kNoMountFile), "");
  Await(loop, source->Rescan());
  Expect("+web:stale -web:v1");

  // The same file does not excuse a later mount.
  Stop();
  lose_mount(Scan({.root = temp / root, .list = true}, -1).mounts.heeded);
  CHECK(!rig->store.Report().problem.empty());
}

TEST_CASE_METHOD(Watched, "the stored sample of known mounts opens whole") {
  LoadSamples(*disk, "manifest-mounts");
  KnownMounts mounts;
  rig->checkpoints.Load({"manifest-mounts", 1},
                        [&](const Checkpoints::Record& record) { mounts = LoadMounts(record.data); });
  CHECK(mounts == KnownMounts{{{"/etc/kubernetes", 77}}, {5}});
}

TEST_CASE_METHOD(Watched, "backups, hidden files, folders and pipes are listed and not read") {
  for (const char* name : {"pods/a.yaml.bak", "pods/.a.yaml", "pods/sub/a.yaml"}) temp.Write(name, PodText("no"));
  REQUIRE(mkfifo((temp / "pods/pipe").c_str(), 0600) == 0);
  StartWithWeb();
  for (const char* name : {"/a.yaml.bak", "/.a.yaml", "/sub", "/pipe"}) {
    CHECK(rig->File(name).state == FileState::kSkipped);
    CHECK(!rig->File(name).skip_reason.empty());
  }
  CHECK(rig->sink.complete == true);
}

TEST_CASE_METHOD(Watched, "an invalid file spares leftovers only if it may have been a manifest") {
  const auto [name, text, spares] = GENERATE(table<std::string, std::string, bool>({
      {"pods/README", "Ask Kim before you change these.\n", false},
      {"pods/README", "Rules\n\nFirst: ask Kim. Then: wait.\n", false},
      {"pods/read-me.md", "# Pods\n\n```yaml\napiVersion: v1\n```\n", false},
      {"pods/notes", "Ask Kim before you change these.\n", false},
      {"pods/values.yaml", "replicas: 1\nimage: {kind: slim}\n", false},
      {"pods/web.yaml", "# kind: Pod\n", true},
      {"pods/web.yaml", "- kind: Pod\n", true},
      {"pods/web.yaml", "apiversion: v1\nspec: {}\n", true},
      {"pods/web.yaml", "replicas: 1\n---\n]", true},
      {"pods/web.txt", "apiVersion: v1\nkind: [", true},
      {"pods/web.txt", "# caf\xe9\napiVersion: v1\n", true},
      {"pods/web", "```yaml\napiVersion: v1\n```\n", true},
      {"pods/web.yaml", "Ask Kim before you change these.\n", true},
      {"pods/web", "apiVersion: v1\nkind: [", true},
      {"pods/web", std::string(100, '\0'), true},
  }));
  INFO(name << ": " << text);
  temp.Write(name, text);
  Start();
  CHECK(rig->File(name).state == FileState::kInvalid);
  CHECK(rig->sink.complete == !spares);
}

TEST_CASE_METHOD(Watched, "a file beyond the size limit is refused unread") {
  StartWithWeb();
  fs::resize_file(temp / "pods/web.yaml", kMaxFileBytes + 1);
  Await(loop, source->Rescan());
  CHECK_THAT(rig->errors.at(0), Contains("10 MiB"));
  CHECK(rig->sink.Steps().empty());
}

TEST_CASE_METHOD(Watched, "a link follows its target as that appears, changes, goes and is repointed") {
  fs::create_directory(temp / "pods");
  Relink("pods/link", "../later/on/target");
  Start();
  CHECK_THAT(rig->errors.at(0), Contains("leads nowhere"));
  temp.Write("later/on/target", PodText("web"));
  Expect("+web:v1");
  temp.Write("later/on/target", PodText("web", "v2"));
  Expect("+web:v2 -web:v1");
  fs::remove(temp / "later/on/target");
  ExpectState("link", FileState::kLastGood);
  Relink("pods/link", temp.Write("other", PodText("web", "v3")));
  Expect("+web:v3 -web:v2");
  Relink("pods/link", "link");
  ExpectState("link", FileState::kLastGood);
}

TEST_CASE_METHOD(Watched, "a swap of ..data is seen") {
  temp.Write("pods/..1/web", PodText("web"));
  Relink("pods/..data", "..1");
  Relink("pods/web", "..data/web");
  Start();
  Expect("+web:v1");
  temp.Write("pods/..2/web", PodText("web", "v2"));
  Relink("pods/..data", "..2");
  fs::remove_all(temp / "pods/..1");
  Expect("+web:v2 -web:v1");
  CHECK(rig->errors.empty());
}

TEST_CASE_METHOD(Watched, "the path may be a single file") {
  Start("one.yaml");
  Place("one.yaml", PodText("web"));
  Expect("+web:v1");
  temp.Write("one.yaml", PodText("web", "v2"));
  Expect("+web:v2 -web:v1");
  fs::remove(temp / "one.yaml");
  Expect("-web:v2");
}

TEST_CASE_METHOD(Watched, "a folder may come late, vanish and be swapped") {
  Start("etc/pods/");
  CHECK(rig->sink.complete == false);
  temp.Write("etc/pods/web", PodText("web"));
  Expect("+web:v1");
  fs::remove_all(temp / "etc/pods");
  ExpectNothing();
  temp.Write("etc/pods", "not a folder");
  ExpectNothing();
  CHECK(!rig->store.Report().problem.empty());
  Stop();
  Start("etc/pods/");
  Expect("+web:v1");

  temp.Write("one/renamed", PodText("web"));
  temp.Write("one/db", PodText("db"));
  Relink("etc/pods", "../one");
  Expect("+db:v1");
  temp.Write("two/db", PodText("db"));
  Relink("etc/pods", "../two");
  Expect("-web:v1");
  Place("two/db", PodText("db", "v2"));
  Expect("+db:v2 -db:v1");
  CHECK(rig->sink.complete == true);
}

TEST_CASE_METHOD(Watched, "what was removed or edited while the agent was down never starts in its old form") {
  temp.Write("pods/db.yaml", PodText("db"));
  temp.Write("pods/web.yaml", PodText("web"));
  Start();
  Stop();
  fs::remove(temp / "pods/db.yaml");
  temp.Write("pods/web.yaml", PodText("web", "v2"));
  Start();
  Expect("+web:v2");
}

TEST_CASE_METHOD(Watched, "a change that is lost in a flood of events is still found") {
  StartWithWeb();
  const std::string noise[] = {temp.Write("pods/.a", ""), temp.Write("pods/.b", "")};
  const int queue = *ParseNumber<int>(Trim(*ReadFile("/proc/sys/fs/inotify/max_queued_events")));
  for (int event = 0; event <= queue; ++event) chmod(noise[event % 2].c_str(), 0600);
  Place("pods/web.yaml", PodText("web", "v2"));
  Expect("+web:v2 -web:v1");
}

TEST_CASE("a folder that fstab has yet to mount is not read, unless it holds a file in use") {
  const auto [point, options, awaited] = GENERATE(table<std::string, std::string, bool>({
      {"disk/pods", "defaults", true},
      {"disk/", "nofail", true},
      {"disk", "noauto", false},
      {"disk/pod", "defaults", false},
  }));
  TempFolder temp;
  fs::create_directories(temp / "disk/pods");
  fs::create_directories(temp / "disk/pod");
  const std::string base = fs::canonical(temp / "disk").parent_path();
  ScanRequest request{
      .root = temp / "disk/pods",
      .list = true,
      .fstab =
          temp.Write("fstab", fmt::format("LABEL=a / ext4 defaults\nLABEL=b {}/{} ext4 {}\n", base, point, options)),
  };
  CHECK(Scan(request, -1).awaits_mount == awaited);
  const std::string file = temp.Write("disk/pods/web", PodText("web"));
  CHECK(Scan(request, -1).awaits_mount == awaited);
  request.paths[file].in_use = true;
  CHECK(Scan(request, -1).problem.empty());
}

TEST_CASE_METHOD(Watched, "an earlier URL's pods stay until the new one serves a good version") {
  std::string body = "<html>";
  HttpServer server(loop, Loopback(), AtOnce([&](HttpExchange& exchange) { exchange.Respond(200, body); }));
  rig = std::make_unique<StoreRig>(loop, disk, Source::kHttp);
  rig->store.catalogue().Restore("old", ReadContents(PodText("web"), rig->store.OriginOf("old")).contents);
  const UrlSource url(
      loop, {.static_pod_url = fmt::format("http://127.0.0.1:{}/", server.port()), .http_check_frequency = 5ms},
      rig->store);
  Expect("+web:v1");
  body = PodText("web", "v2");
  Expect("+web:v2 -web:v1");
}

TEST_CASE_METHOD(Watched, "a URL's pods survive its errors, and empty answers, and an empty list removes them") {
  HttpResponse response{200, {}, PodText("web")};
  std::string token;
  int requests = 0;
  HttpServer server(loop, Loopback(), AtOnce([&](HttpExchange& exchange) {
                      token = FindHeader(exchange.request().headers, "X-Token").value_or("");
                      ++requests;
                      exchange.Respond(response.status, response.body);
                    }));
  rig = std::make_unique<StoreRig>(loop, disk, Source::kHttp);
  const UrlSource url(loop,
                      {.static_pod_url = fmt::format("http://me:hidden@127.0.0.1:{}/pods?key=hidden", server.port()),
                       .static_pod_url_headers = {{"X-Token", "abc"}},
                       .http_check_frequency = 5ms},
                      rig->store);
  Expect("+web:v1");
  CHECK(token == "abc");
  CHECK(rig->sink.pods.begin()->second->source == Source::kHttp);
  CHECK_THAT(rig->store.Report().location, !Contains("hidden"));
  for (const HttpResponse& bad : {HttpResponse{500}, HttpResponse{200, {}, "<html>"}, HttpResponse{200}}) {
    response = bad;
    REQUIRE(RunUntil(loop, [&, enough = requests + 3] { return requests >= enough; }));
  }
  CHECK(rig->errors.size() == 2);
  response = {200, {}, PodText("web", "v2")};
  Expect("+web:v2 -web:v1");
  response = {200, {}, "{apiVersion: v1, kind: PodList, items: []}"};
  Expect("-web:v2");
}

}  // namespace
}  // namespace podloop
