#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>

#include "api/pod_facts.h"
#include "runtime/host/node_resolver.h"
#include "runtime/volumes/not_folders.h"
#include "test/runtime/host/host_fixture.h"

namespace podloop {
namespace {

namespace fs = std::filesystem;

struct MountsFixture : HostFixture {
  MountsFixture() { fs::create_directories(folder / "host"); }
  MountsFixture(const MountsFixture&) = delete;
  MountsFixture& operator=(const MountsFixture&) = delete;
  ~MountsFixture() {
    for (const PodUid& uid : Listed()) CHECK(loop.Await(host->Remove(uid)));
  }

  // The host path of the first mount, or the reason why the container waits.
  std::string Start(const PodPtr& pod) {
    if (const Status prepared = Prepare(pod); !prepared) return std::string(Name(prepared.error().reason));
    const auto config = Configure(pod);
    return config ? config->mounts.at(0).host_path : std::string(Name(config.error().reason));
  }
  static PodPtr PodWithSubPath(std::string_view sub_path, std::string_view source) {
    return PodWith(fmt::format("volumeMounts: [{{name: v, mountPath: /v, subPath: {}}}]", sub_path),
                   fmt::format("volumes: [{{name: v, {}}}]", source));
  }
  static PodPtr Claiming(const PodPtr& pod) {
    const auto copy = std::make_shared<Pod>(*pod);
    copy->spec.volumes[0].source = ClaimVolume{"claim"};
    return copy;
  }
  static void MakeSocket(const std::string& path) { REQUIRE(mknod(path.c_str(), S_IFSOCK | 0600, 0) == 0); }
};

TEST_CASE_METHOD(MountsFixture, "a container waits for a socket that has gone, and nothing takes its place") {
  const std::string type = GENERATE("Socket", "''");
  const bool claimed = GENERATE(false, true);
  const std::string between = GENERATE("nothing", "a new agent", "a new pod");
  INFO(type << ", claimed " << claimed << ", with " << between);
  const std::string path = folder / "host/bus";
  PodPtr pod = PodWithVolume(fmt::format("hostPath: {{path: {}, type: {}}}", path, type));
  references.bound = BoundVolume{std::get<HostPathVolume>(pod->spec.volumes[0].source)};
  if (claimed) pod = Claiming(pod);
  MakeSocket(path);
  const std::string mounted = Start(pod);
  CHECK(fs::is_socket(mounted));

  fs::remove(path);
  // As the runtime does, should the socket go between the check and the call.
  CHECK_FALSE(MakeFolders(mounted, 0755));
  if (between == "a new pod") REQUIRE(loop.Await(host->Remove(pod->uid)));
  if (between != "nothing") RestartAgent();
  CHECK(Start(pod) == "FailedMount");
  CHECK_FALSE(PathExists(path));
  MakeSocket(path);
  CHECK(fs::is_socket(Start(pod)));
}

TEST_CASE_METHOD(MountsFixture, "each start checks the type, and makes again what it may") {
  const auto [type, becomes, starts] = GENERATE(table<std::string, std::string, bool>({
      {"File", "folder", false},
      {"File", "nothing", false},
      {"FileOrCreate", "folder", false},
      {"FileOrCreate", "nothing", true},
      {"Directory", "nothing", false},
      {"Directory", "file", false},
      {"DirectoryOrCreate", "nothing", true},
      {"''", "folder", true},
      {"''", "a link to nothing", false},
  }));
  INFO(type << " becomes " << becomes);
  const std::string path = folder / "host/it";
  const bool is_folder = type.starts_with("Directory");
  REQUIRE((is_folder ? MakeFolders(path, 0755) : WriteFile(path, "", 0644)));
  const PodPtr pod = PodWithVolume(fmt::format("hostPath: {{path: {}, type: {}}}", path, type));
  REQUIRE(PathExists(Start(pod)));
  fs::remove(path);
  if (becomes == "folder") REQUIRE(MakeFolders(path, 0755));
  if (becomes == "file") folder.Write("host/it", "");
  if (becomes == "a link to nothing") fs::create_symlink("elsewhere", path);
  CHECK((Start(pod) != "FailedMount") == starts);
  CHECK(fs::is_directory(path) == (becomes == "folder" || (starts && is_folder)));
  CHECK(PathExists(path) == (starts || becomes == "folder" || becomes == "file"));
}

TEST_CASE("a name tells what belongs at a path that has never been seen") {
  using enum Belongs;
  const auto [path, want] = GENERATE(table<std::string, Belongs>({
      {"/var/lib/app", kFolder},
      {"/etc/app/conf.d", kFolder},
      {"/srv/example.com", kFolder},
      {"/home/me/.conf", kFolder},
      {"/srv/odd.json/", kFolder},
      {"/dev/dri", kFolder},
      {"/dev/serial/by-id", kFolder},
      {"/dev/shm/cache", kFolder},
      {"/dev/hugepages-1Gi", kFolder},
      {"/dev/ttyUSB0", kFile},
      {"/dev/net/tun", kFile},
      {"/dev/serial/by-id/usb-meter", kFile},
      {"/etc/app.conf", kFile},
      {"/var/run/docker.sock", kSocketOrLock},
      {"/run/xtables.lock", kSocketOrLock},
  }));
  INFO(path);
  CHECK(BelongsByName(path) == want);
}

TEST_CASE_METHOD(MountsFixture, "a missing path with no type becomes a folder only where one may belong") {
  const auto start = [&](const std::string& name) {
    return Start(PodWithVolume(fmt::format("hostPath: {{path: {}}}", folder / ("host/" + name))));
  };
  CHECK(fs::is_directory(start("data")));
  CHECK(start("app.conf") == "FailedMount");
  CHECK(events.empty());
  CHECK(fs::is_regular_file(start("docker.sock")));
  CHECK(events == Strings{"FailedMount"});
  CHECK(*ListFolder(folder / "host") == Strings{"data"});
}

TEST_CASE_METHOD(MountsFixture, "notes on paths in the first format are read, and their number is bounded") {
  const std::string marks = folder / "root/podloop/not-folders-1";
  fs::create_directories(marks);
  fs::copy("test/samples/not-folders-1", marks);
  CHECK(WasNoFolder(settings.paths, "/run//sample/./bus"));
  NoteKindOfPath(settings.paths, "/run/sample/bus/", /*is_folder=*/true);
  CHECK_FALSE(WasNoFolder(settings.paths, "/run/sample/bus"));

  for (int i = 0; i < 4096; ++i) folder.Write(fmt::format("root/podloop/not-folders-1/{}", i), "");
  fs::last_write_time(marks + "/77", fs::last_write_time(marks) - 1h);
  NoteKindOfPath(settings.paths, "/new", /*is_folder=*/false);
  CHECK(WasNoFolder(settings.paths, "/new"));
  CHECK(ListFolder(marks)->size() == 4096);
  CHECK_FALSE(PathExists(marks + "/77"));
}

TEST_CASE_METHOD(MountsFixture, "the folder that a restart under an earlier agent left at a socket's path goes") {
  const bool has_run = GENERATE(true, false);
  const bool is_empty = GENERATE(true, false);
  const std::string type = GENERATE("Socket", "''");
  const std::string path = folder / "host/bus.sock";
  const PodPtr pod = PodWithVolume(fmt::format("hostPath: {{path: {}, type: {}}}", path, type));
  REQUIRE(MakeFolders(path, 0755));
  if (!is_empty) folder.Write("host/bus.sock/file", "");
  if (has_run) fs::create_directories(TerminationFolder(settings.paths, pod->uid, "app"));
  CHECK((Start(pod) == "FailedMount") == (type == "Socket"));
  CHECK(PathExists(path) == !(has_run && is_empty && type == "Socket"));
}

TEST_CASE_METHOD(MountsFixture, "a container waits for a sub-path that was a file", "[.mount]") {
  RequireMounts();
  const std::string kind = GENERATE("hostPath", "claim", "emptyDir");
  const bool rebooted = GENERATE(false, true);
  INFO(kind << ", rebooted " << rebooted);
  PodPtr pod = PodWithSubPath(
      "in/it", kind == "hostPath" ? fmt::format("hostPath: {{path: {}}}", folder / "host") : "emptyDir: {}");
  references.bound = BoundVolume{{folder / "host", HostPathType::kDirectory}};
  if (kind == "claim") pod = Claiming(pod);
  REQUIRE(Prepare(pod));
  const std::string path = (kind == "emptyDir" ? PathOf(pod) : folder / "host") + "/in/it";
  fs::create_directories(ParentOf(path));
  REQUIRE(WriteFile(path, "one", 0644));
  const std::string target = Start(pod);
  CHECK(Contents(target) == "one");

  fs::remove_all(ParentOf(path));
  if (rebooted) {
    REQUIRE(Unmount(target));
    RestartAgent();
  }
  CHECK(Start(pod) == "CreateContainerConfigError");
  CHECK_FALSE(PathExists(ParentOf(path)));
  fs::create_directories(ParentOf(path));
  REQUIRE(WriteFile(path, "two", 0644));
  CHECK(Contents(Start(pod)) == "two");
}

TEST_CASE_METHOD(MountsFixture, "a sub-path of a missing host path with no type is made with it", "[.mount]") {
  RequireMounts();
  CHECK(fs::is_directory(Start(PodWithSubPath("logs", fmt::format("hostPath: {{path: {}}}", folder / "host/new")))));
  CHECK(fs::is_directory(folder / "host/new/logs"));
}

TEST_CASE_METHOD(MountsFixture, "a sub-path waits for its key, or does without one that is optional", "[.mount]") {
  RequireMounts();
  const std::string source = GENERATE("configMap: {{name: o, optional: {}}}", "secret: {{secretName: o, optional: {}}}",
                                      "projected: {{sources: [{{secret: {{name: o, optional: {}}}}}]}}");
  const bool optional = GENERATE(false, true);
  const PodPtr pod = PodWithSubPath("heat", fmt::format(fmt::runtime(source), optional));
  const std::string target = SubPathTarget(settings.paths, pod->uid, "v", "app", 0);
  const std::string without = optional ? HostsFile(settings.paths, pod->uid) : "CreateContainerConfigError";
  for (int round = 0; round < 2; ++round) {
    references.objects["o"] = {{"other", "x"}};
    CHECK(Start(pod) == without);
    CHECK(ListFolder(PathOf(pod))->size() == 3);
    CHECK_FALSE(IsMountPoint(target));
    references.objects["o"]["heat"] = "220";
    CHECK(Contents(Start(pod)) == "220");
  }
}

TEST_CASE_METHOD(MountsFixture, "folders that an earlier agent made for missing keys go", "[.mount]") {
  RequireMounts();
  const PodPtr pod = PodWithSubPath(
      "heat", "configMap: {name: o, optional: true, items: [{key: a, path: in/a}, {key: heat, path: heat}]}");
  references.objects["o"] = {{"a", "x"}, {"heat", "220"}};
  REQUIRE(Prepare(pod));
  const std::string path = PathOf(pod);
  const std::string target = SubPathTarget(settings.paths, pod->uid, "v", "app", 0);
  fs::remove(path + "/heat");
  for (const std::string& left : {path + "/heat", path + "/absent", path + "/in/absent", target})
    fs::create_directories(left);
  REQUIRE(mount((path + "/heat").c_str(), target.c_str(), nullptr, MS_BIND, nullptr) == 0);

  RestartAgent();
  CHECK(Contents(Start(pod)) == "220");
  CHECK(Contents(path + "/heat") == "220");
  CHECK_FALSE(PathExists(path + "/absent"));
  CHECK_FALSE(PathExists(path + "/in/absent"));
}

TEST_CASE_METHOD(MountsFixture, "an update leaves a sub-path of the old version whole", "[.mount]") {
  RequireMounts();
  const std::string sub_path = GENERATE("in", "./in/", "..data/in");
  const PodPtr pod = PodWith(fmt::format("volumeMounts: [{{name: v, mountPath: /v, subPath: {}}}]", sub_path),
                             "volumes: [{name: v, configMap: {name: o, items: [{key: a, path: in/a, mode: 0500}]}}], "
                             "securityContext: {fsGroup: 7}");
  references.objects["o"] = {{"a", "old"}};
  const std::string file = Start(pod) + "/a";
  references.objects["o"] = {{"a", "new"}};
  REQUIRE(Prepare(pod));
  CHECK(Contents(file) == "old");
  struct stat copy{};
  REQUIRE(stat(file.c_str(), &copy) == 0);
  CHECK(std::pair<int, int>(copy.st_mode & 07777, copy.st_gid) == std::pair(0540, 7));
  CHECK(Contents(Start(pod) + "/a") == "new");
}

TEST_CASE_METHOD(MountsFixture, "a mount point in a read-only volume is of its mount's kind", "[.mount]") {
  RequireMounts();
  const std::string outer = GENERATE("configMap: {name: o}", "emptyDir: {}");
  folder.Write("host/file", "");
  const PodPtr pod = PodWith(
      "terminationMessagePath: /etc/last/words, volumeMounts: [{name: v, mountPath: /etc/, readOnly: true}, "
      "{name: o, mountPath: /etc/app/key, subPath: a}, {name: h, mountPath: /etc/old}, {name: o, mountPath: /etc/all}]",
      fmt::format(
          "volumes: [{{name: v, {}}}, {{name: o, configMap: {{name: o}}}}, {{name: h, hostPath: {{path: {}}}}}]", outer,
          folder / "host/file"));
  references.objects["o"] = {{"a", "1"}};
  REQUIRE(Prepare(pod));
  fs::create_directories(PathOf(pod) + "/old");
  REQUIRE(Configure(pod));
  references.objects["o"] = {{"a", "2"}};
  REQUIRE(Prepare(pod));
  for (const char* file : {"/app/key", "/old", "/last/words", "/hosts", "/hostname", "/resolv.conf"})
    CHECK(fs::is_regular_file(PathOf(pod) + file));
  CHECK(fs::is_directory(PathOf(pod) + "/all"));
}

TEST_CASE_METHOD(MountsFixture, "a volume that was removed from the pod's folder is set up again before a start") {
  const PodPtr pod = PodWithVolume(GENERATE("configMap: {name: o}", "emptyDir: {}"));
  references.objects["o"] = {{"a", "1"}};
  fs::remove_all(Start(pod));
  CHECK(Start(pod) == "FailedMount");
  CHECK(fs::status(Start(pod)).permissions() == fs::perms::all);
}

TEST_CASE_METHOD(MountsFixture, "a volume's group is added to those of the pod, once") {
  const int64_t group = GENERATE(7, 5150);
  references.bound = BoundVolume{.host_path = {folder / "host"}, .group = group};
  const PodPtr pod = Claiming(PodWithVolume("emptyDir: {}", "securityContext: {supplementalGroups: [7]}"));
  REQUIRE(Prepare(pod));
  using Groups = std::vector<int64_t>;
  CHECK(Configure(pod)->security.supplemental_groups == (group == 7 ? Groups{7} : Groups{7, 5150}));
}

TEST_CASE_METHOD(MountsFixture, "a claim that cannot be had does not keep other volumes from following") {
  const PodPtr pod = Claiming(PodWith("volumeMounts: [{name: v, mountPath: /v}, {name: o, mountPath: /o}]",
                                      "volumes: [{name: v, emptyDir: {}}, {name: o, configMap: {name: o}}]"));
  references.bound = Error{"it has spec.csi"};
  for (const char* value : {"1", "2"}) {
    references.objects["o"] = {{"a", value}};
    CHECK(Start(pod) == "FailedMount");
    CHECK(Contents(VolumePath(settings.paths, pod->uid, pod->spec.volumes[1]) + "/a") == value);
  }
}

// In a user namespace the kernel refuses noswap, as one before 6.4 always does.
TEST_CASE("a Secret goes on ramfs where tmpfs cannot be kept out of swap", "[.userns]") {
  constexpr int kNoNamespace = 2;
  const auto [source, want] = GENERATE(table<std::string, std::string>({
      {"secret: {secretName: s}", "ramfs"},
      {"projected: {sources: [{configMap: {name: c}}, {secret: {name: s}}]}", "ramfs"},
      {"projected: {sources: [{configMap: {name: c}}]}", "tmpfs"},
  }));
  const TempFolder folder;
  const PodPtr pod = HostFixture::PodWithVolume(source);
  const MemoryMount memory = MemoryOf(*pod, std::get<FilesVolume>(pod->spec.volumes[0].source), 1 << 20);
  const pid_t child = fork();
  if (child == 0) {
    if (unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) _exit(kNoNamespace);
    const bool mounted = MountMemory(folder.path(), memory) && IsInMemory(folder.path());
    _exit(mounted && Contents("/proc/self/mounts").find(folder.path() + " " + want) != std::string::npos ? 0 : 1);
  }
  int status = 1;
  waitpid(child, &status, 0);
  if (WEXITSTATUS(status) == kNoNamespace) Skip("no user namespace can be made here, as in a chroot");
  CHECK(status == 0);
  CHECK(HoldsSecrets({.sources = {TokenProjection{}}}));
}

TEST_CASE_METHOD(MountsFixture, "the longest names leave room for the ids in a log's folder and link") {
  const auto pod = std::make_shared<Pod>(*PodWith(""));
  pod->ns = std::string(GENERATE(1, 63), 'n');
  pod->name = std::string(GENERATE(200, 253), 'p');
  REQUIRE(Prepare(pod));
  REQUIRE(Configure(pod));
  CHECK_THAT(PodLogFolder(settings.paths, *pod), EndsWith("p_" + pod->uid.value));
  const auto run = [&](int attempt) {
    Instance instance{.id = ContainerId(fmt::format("{:064}", attempt)), .name = "app", .attempt = attempt};
    REQUIRE(WriteFile(LogFile(settings.paths, *pod, "app", attempt), "", 0644));
    return instance;
  };
  const Instance inherited = run(0);
  fs::create_directories(folder / "links");
  fs::create_symlink(LogFile(settings.paths, *pod, "app", 0),
                     KubeletsLogLink(settings.paths, *pod, "app", inherited.id));
  for (const Instance& instance : {inherited, run(1), run(2)}) loop.Await(host->LinkLog(pod, instance));
  CHECK(ListFolder(folder / "links")->size() == 3);
  loop.Await(host->RemoveInstanceFiles(pod, inherited));
  CHECK(ListFolder(folder / "links")->size() == 2);

  RestartAgent();
  CHECK(loop.Await(host->Remove(pod->uid)));
  CHECK(Listed().empty());
  CHECK(ListFolder(folder / "links")->empty());
}

TEST_CASE("a pod inherits a resolver that it can use") {
  const auto [file, spec, want] = GENERATE(table<std::string, std::string, std::string>({
      {"nameserver 1.1.1.1", "", "1.1.1.1"},
      {"nameserver 127.0.0.53", "", "9.9.9.9"},
      {"nameserver 127.0.0.53", "hostNetwork: true", "127.0.0.53"},
      {"missing", "", "none"},
      {"a link to nothing", "", "waits"},
      {"a link to nothing", "dnsPolicy: None, dnsConfig: {nameservers: [2.2.2.2]}", "none"},
  }));
  INFO(file << ", " << spec);
  const TempFolder folder;
  const std::string path = folder / "resolv.conf";
  if (file.starts_with("nameserver")) folder.Write("resolv.conf", file);
  if (file == "a link to nothing") fs::create_symlink("later", path);
  const auto dns =
      ReadNodeResolver(PodWith("", spec)->spec, {path, path, folder.Write("behind", "nameserver 9.9.9.9")});
  CHECK((!dns ? "waits" : dns->servers.empty() ? "none" : dns->servers[0]) == want);
  CHECK_FALSE(ReadNodeResolver({}, {folder / "misspelt"}));
}

}  // namespace
}  // namespace podloop
