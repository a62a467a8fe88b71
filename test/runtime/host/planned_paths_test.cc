#include "runtime/volumes/planned_paths.h"

#include <fmt/format.h>

#include "base/files.h"
#include "test/support/catch.h"
#include "test/support/pods/pods.h"
#include "test/support/temp_folder.h"

namespace podloop {
namespace {

TEST_CASE("a host path is judged by what the pod's other volumes will make") {
  struct Row {
    const char* path;
    const char* type;
    const char* other_path;
    const char* other_type;
    bool passes;
    bool other_is_mounted = true;
  };
  const Row row = GENERATE(values<Row>({
      {"a/file", "FileOrCreate", "a", "DirectoryOrCreate", true},
      {"a//file", "FileOrCreate", "./a/", "DirectoryOrCreate", true},
      {"a/file", "FileOrCreate", "a/b/c", "DirectoryOrCreate", true},
      {"a", "Directory", "a/b", "DirectoryOrCreate", true},
      {"file", "File", "file", "FileOrCreate", true},
      {"a/file", "FileOrCreate", "a", "DirectoryOrCreate", false, false},
      {"a/b/file", "FileOrCreate", "a", "DirectoryOrCreate", false},
      {"a/file", "FileOrCreate", "ab", "DirectoryOrCreate", false},
      {"a/file", "FileOrCreate", "a", "Directory", false},
      {"a", "FileOrCreate", "a/b", "DirectoryOrCreate", false},
      {"a/file", "File", "a", "DirectoryOrCreate", false},
      {"a", "Socket", "a", "FileOrCreate", false},
      {"there", "Directory", "there/b", "DirectoryOrCreate", false},
  }));
  CAPTURE(row.path, row.type, row.other_path, row.other_type);
  const TempFolder folder;
  folder.Write("there", "");
  const PodPtr pod = PodFromYaml(
      fmt::format("{{apiVersion: v1, kind: Pod, metadata: {{name: web}}, spec: {{\n"
                  " containers: [{{name: app, image: a, volumeMounts: [{{name: one, mountPath: /1}}, {}]}}],\n"
                  " volumes: [{{name: one, hostPath: {{path: {}, type: {}}}}}, {{name: two, hostPath: {{path: {}, "
                  "type: {}}}}}]}}}}",
                  row.other_is_mounted ? "{name: two, mountPath: /2}" : "", folder / row.path, row.type,
                  folder / row.other_path, row.other_type));
  const Status checked = CheckPlannedHostPath(std::get<HostPathVolume>(pod->spec.volumes.at(0).source), *pod);
  CHECK(static_cast<bool>(checked) == row.passes);
  CHECK(ListFolder(folder.path())->size() == 1);
}

TEST_CASE("a file that a container would wait for is missed before the pod starts") {
  const auto [path, mounts, passes] = GENERATE(table<std::string, std::string, bool>({
      {"there.conf", "{name: v, mountPath: /1}", true},
      {"typo.conf", "{name: v, mountPath: /1}", false},
      {"new-folder", "{name: v, mountPath: /1}", true},
      {"", "{name: v, mountPath: /1, subPath: there.conf}", true},
      {"", "{name: v, mountPath: /1, subPath: typo.conf}", false},
      {"", "{name: v, mountPath: /1, subPath: made.conf}, {name: v, mountPath: /2}", true},
      {"", "{name: v, mountPath: /1, subPath: made.conf}, {name: v, mountPath: /2, readOnly: true}", false},
  }));
  CAPTURE(path, mounts);
  const TempFolder folder;
  folder.Write("there.conf", "");
  const PodPtr pod = PodFromYaml(
      fmt::format("{{apiVersion: v1, kind: Pod, metadata: {{name: web}}, spec: {{containers: [{{name: app, image: a, "
                  "volumeMounts: [{}]}}], volumes: [{{name: v, hostPath: {{path: {}}}}}]}}}}",
                  mounts, folder / path));
  CHECK(static_cast<bool>(CheckAwaitedPaths(pod->spec.volumes.at(0), *pod, {.root_dir = folder / "root"})) == passes);
}

}  // namespace
}  // namespace podloop
