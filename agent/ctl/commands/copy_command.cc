#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/ctl/commands/commands.h"
#include "agent/ctl/commands/name_lookup.h"
#include "agent/ctl/commands/remote_command.h"
#include "agent/ctl/streams/copy_paths.h"
#include "agent/ctl/streams/copy_scripts.h"
#include "agent/ctl/streams/host_tar.h"
#include "agent/ctl/streams/landing.h"
#include "base/text.h"

namespace podloop::ctl {
namespace {

class Copier {
 public:
  Copier(Client& client, PodAddress pod, const Options& options, CopyPaths paths)
      : paths_(std::move(paths)),
        remote_(client, std::move(pod), options.container),
        draft_(fmt::format(".podloop-cp-{:016x}", client.loop().Random())) {}

  Status FromPod() {
    std::string kind;
    if (Status seen = RunScript(kInspectScript, {paths_.source}, -1, {.text = &kind}); !seen) return seen;
    const bool is_folder = Trim(kind) == "folder";
    const auto landing = Landing::Prepare(paths_.target, NameInFolder(paths_.source), is_folder);
    if (!landing) return landing.error();
    const std::string path = (*landing)->path();
    const auto mode = static_cast<mode_t>(std::strtoul(kind.c_str(), nullptr, 8));
    if (Status fetched = is_folder ? FetchFolder(path) : FetchFile(path, mode); !fetched) return fetched;
    const Result<std::vector<std::string>> left_out = (*landing)->Commit();
    if (!left_out) return left_out.error();
    if (left_out->empty()) return {};
    return Error{fmt::format("the rest was copied, but not devices and pipes: {}{}", left_out->front(),
                             left_out->size() > 1 ? fmt::format(" and {} more", left_out->size() - 1) : "")};
  }

  Status ToPod() {
    const Result<UniqueFd> source = OpenFile(paths_.source, O_RDONLY | O_NONBLOCK);
    if (!source) return source.error();
    struct stat facts{};
    if (fstat(source->get(), &facts) != 0) return SystemError(paths_.source, errno);
    const bool is_folder = S_ISDIR(facts.st_mode);
    if (!is_folder && !S_ISREG(facts.st_mode)) return Error{paths_.source + " is neither a file nor a folder"};
    const auto step = [&](const std::string& name, int input) {
      return RunScript(kReceiveScript,
                       {name, paths_.target, NameInFolder(paths_.source), is_folder ? "folder" : "file",
                        fmt::format("{:o}", facts.st_mode & ALLPERMS), draft_},
                       input, {});
    };
    std::unique_ptr<HostTar> tar;
    if (is_folder) {
      auto started = HostTar::Start(HostTar::Job::kPack, paths_.source);
      if (!started) return started.error();
      tar = std::move(*started);
    }
    Status done = step("receive", tar ? tar->archive() : source->get());
    if (done && tar) done = tar->Finish();
    if (done) done = step("commit", -1);
    if (!done) std::ignore = step("discard", -1);
    return done;
  }

 private:
  Status FetchFile(const std::string& path, mode_t mode) {
    const Result<UniqueFd> file = OpenFile(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (!file) return file.error();
    if (Status read = RunScript(R"(exec cat "$1")", {paths_.source}, -1, {file->get()}); !read) return read;
    const bool stored = fchmod(file->get(), mode & ACCESSPERMS) == 0 && fsync(file->get()) == 0;
    return stored ? Status() : SystemError(paths_.target, errno);
  }

  Status FetchFolder(const std::string& path) {
    const auto tar = HostTar::Start(HostTar::Job::kUnpack, path);
    if (!tar) return tar.error();
    const Status packed = RunScript(kPackScript, {paths_.source}, -1, {(*tar)->archive()});
    return packed ? (*tar)->Finish() : packed;
  }

  Status RunScript(std::string_view script, const std::vector<std::string>& arguments, int input, Sink output) {
    std::vector<std::string> command{"sh", "-c", std::string(script), "sh"};
    command.insert(command.end(), arguments.begin(), arguments.end());
    std::string errors;
    const Result<int> code = remote_.Run(command, {.input = input, .output = output, .errors = {.text = &errors}});
    const bool has_no_shell = code ? *code == 127 && errors.starts_with("env:")
                                   : code.error().message.find("executable file not found") != std::string::npos;
    if (has_no_shell)
      return Error{fmt::format("cp needs sh in the container, and tar for a folder; {} has no sh", paths_.pod)};
    if (!code) return code.error();
    if (*code == 0) return {};
    return Error{
        fmt::format("in {}: {}", paths_.pod,
                    errors.empty() ? fmt::format("the copy ended with code {}", *code) : std::string(Trim(errors)))};
  }

  CopyPaths paths_;
  RemoteCommands remote_;
  std::string draft_;
};

}  // namespace

Result<int> Copy(Client& client, const Options& options) {
  const Result<CopyPaths> paths = ParseCopyPaths(options.words.at(0), options.words.at(1));
  if (!paths) {
    Fail({paths.error().message + "\nSee `podloopctl cp --help`."});
    return kExitUsage;
  }
  const Result<PodAddress> pod = OnePodNamed(client, ParseName(paths->pod, options.ns));
  if (!pod) return pod.error();
  Copier copier(client, *pod, options, *paths);
  const Status copied = paths->to_pod ? copier.ToPod() : copier.FromPod();
  return copied ? Result<int>(0) : copied.error();
}

}  // namespace podloop::ctl
