#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "base/files.h"
#include "test/agent/sources/watch_rig.h"

namespace podloop {
namespace {

namespace fs = std::filesystem;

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

}  // namespace
}  // namespace podloop
