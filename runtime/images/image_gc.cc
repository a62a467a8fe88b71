#include "runtime/images/image_gc.h"

#include <fmt/core.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <cerrno>
#include <limits>

#include "api/image_name.h"
#include "api/reason.h"
#include "base/log.h"

namespace podloop {
namespace {

constexpr Duration kImageCheckPeriod = 5min;

// A runtime with another default registry than Docker's lists a short name under that one, so the short form counts
// too.
void AddSpellings(std::set<std::string>& names, const std::string& text) {
  names.insert(text);
  if (const auto name = ParseImageName(text)) {
    names.insert(name->String());
    names.insert(*WithDefaultTag(text));
  }
}

bool IsNamed(const cri::Image& image, const std::set<std::string>& names) {
  const auto named = [&](const std::string& name) {
    return names.contains(name) || names.contains(name.substr(name.find('/') + 1));
  };
  return names.contains(image.id) || std::ranges::any_of(image.tags, named) ||
         std::ranges::any_of(image.digests, named);
}

std::set<std::string> SpellingsOf(const std::vector<std::string>& texts) {
  std::set<std::string> names;
  for (const std::string& text : texts) AddSpellings(names, text);
  return names;
}

}  // namespace

Result<DiskSpace> MeasureDisk(const std::string& path) {
  struct statvfs disk{};
  if (statvfs(path.c_str(), &disk) != 0) return SystemError("statvfs " + path, errno);
  return DiskSpace{uint64_t{disk.f_blocks} * disk.f_frsize, uint64_t{disk.f_bavail} * disk.f_frsize};
}

ImageGc::ImageGc(Loop& loop, Runtime& runtime, ImageSettings settings, Recorder& recorder, Spared spared,
                 UsedImages* used, Measure measure)
    : loop_(loop),
      runtime_(runtime),
      settings_(std::move(settings)),
      recorder_(recorder),
      spared_(std::move(spared)),
      used_(used),
      measure_(std::move(measure)),
      turn_(loop, 1) {
  tasks_.Spawn(Run());
}

Task<> ImageGc::Run() {
  // The first look starts the images' minimum age. It waits until start-up, the busiest time, is over.
  co_await Sleep(loop_, 5s);
  while (true) {
    Report(co_await CheckOnce());
    co_await Sleep(loop_,
                   comes_of_age_ ? std::min(*comes_of_age_ - loop_.Now(), kImageCheckPeriod) : kImageCheckPeriod);
  }
}

Task<Status> ImageGc::CheckOnce() {
  const auto wanted = co_await BytesOverLimit();
  const auto freed = co_await Collect(wanted ? *wanted : 0);
  if (!wanted) co_return wanted.error();
  if (!freed) co_return freed.error();
  if (*freed >= *wanted || comes_of_age_) co_return Status();
  std::string message =
      fmt::format("the image filesystem is over {}% full, and too few images are unused to bring it to {}%",
                  settings_.gc_high_percent, settings_.gc_low_percent);
  if (unused_imports_ > 0) message += "; imported images that no pod has used yet are kept until you remove them";
  co_return Error{std::move(message), Code::kExhausted, Reason::kFreeDiskSpaceFailed};
}

Task<> ImageGc::ReclaimAll() {
  if (settings_.gc_high_percent >= 100) co_return;
  const auto freed = co_await Collect(std::numeric_limits<uint64_t>::max());
  if (!freed) Report(freed.error());
}

Task<Result<uint64_t>> ImageGc::BytesOverLimit() {
  if (settings_.gc_high_percent >= 100) co_return 0;
  const auto filesystem = co_await runtime_.ImageFilesystem();
  if (!filesystem) co_return filesystem.error();
  const auto disk =
      co_await Offload(loop_, [measure = measure_, path = filesystem->mountpoint] { return measure(path); });
  if (!disk) co_return disk.error();
  if (disk->capacity == 0)
    co_return Error{"invalid capacity 0 on image filesystem", Code::kInvalid, Reason::kInvalidDiskCapacity};
  const uint64_t available = std::min(disk->available, disk->capacity);
  if (100 - static_cast<int>(available * 100 / disk->capacity) < settings_.gc_high_percent) co_return 0;
  const uint64_t goal = disk->capacity * (100 - settings_.gc_low_percent) / 100;
  co_return goal - std::min(goal, available);
}

// Returns the bytes freed.
Task<Result<uint64_t>> ImageGc::Collect(uint64_t wanted_bytes) {
  const Semaphore::Permit turn = co_await turn_.Acquire();
  comes_of_age_.reset();
  const bool may_remove = wanted_bytes > 0 || settings_.gc_maximum_age > 0s;
  const auto unused = co_await FindUnused(may_remove);
  if (!unused) co_return unused.error();
  uint64_t freed = 0;
  std::optional<Error> failure;
  for (const cri::Image& image : *unused) {
    const Usage usage = usage_[image.id];
    const bool too_old = settings_.gc_maximum_age > 0s && loop_.Now() - usage.last_used > settings_.gc_maximum_age;
    if (!too_old && freed >= wanted_bytes) continue;
    if (const TimePoint of_age = usage.first_seen + settings_.gc_minimum_age; loop_.Now() < of_age) {
      comes_of_age_ = std::min(of_age, comes_of_age_.value_or(of_age));
      continue;
    }
    // Removals are slow, and a manifest may have named this image meanwhile.
    if (IsSpared(image)) continue;
    if (const Status removed = co_await runtime_.RemoveImage(image.id); !removed) {
      failure = removed.error();
      continue;
    }
    log::Info("removed unused image {} ({} bytes)", image.tags.empty() ? image.id : image.tags[0], image.size_bytes);
    usage_.erase(image.id);
    if (used_ != nullptr) used_->Forget(image.id);
    freed += image.size_bytes;
    ++(too_old ? removed_for_age_ : removed_for_space_);
  }
  // If this fails, the next check tells the listeners.
  if (freed > 0) std::ignore = co_await List();
  if (failure) co_return *failure;
  co_return freed;
}

bool ImageGc::IsSpared(const cri::Image& image) const {
  const auto spared = spared_();
  return !spared || IsNamed(image, SpellingsOf(*spared));
}

Task<Result<std::vector<cri::Image>>> ImageGc::List() {
  const TimePoint asked_at = loop_.Now();
  auto images = co_await runtime_.ListImages();
  if (images) listed_.Send(*images, asked_at);
  co_return images;
}

// Least recently used first. Unless `may_remove`, it only notes which images are in use, and finds none.
Task<Result<std::vector<cri::Image>>> ImageGc::FindUnused(bool may_remove) {
  auto images = co_await List();
  if (!images) co_return images;
  if (used_ != nullptr) used_->NotePresent(*images);
  auto in_use = co_await NamesInUse(*images);
  if (!in_use) co_return in_use.error();
  if (may_remove) {
    auto of_sandboxes = co_await NamesOfSandboxImage();
    if (!of_sandboxes) co_return of_sandboxes.error();
    in_use->merge(*of_sandboxes);
  }

  std::map<std::string, Usage> known = std::exchange(usage_, {});
  std::vector<cri::Image> unused;
  unused_imports_ = 0;
  for (cri::Image& image : *images) {
    Usage& usage = usage_[image.id] = known.try_emplace(image.id, Usage{loop_.Now(), loop_.Now()}).first->second;
    if (image.pinned || IsNamed(image, *in_use)) {
      usage.last_used = loop_.Now();
    } else if (used_ != nullptr && !used_->Contains(image.id)) {
      ++unused_imports_;
    } else if (may_remove) {
      unused.push_back(std::move(image));
    }
  }
  std::ranges::sort(unused, {},
                    [&](const cri::Image& image) { return std::tie(usage_[image.id].last_used, image.id); });
  co_return unused;
}

Task<Result<std::set<std::string>>> ImageGc::NamesInUse(std::vector<cri::Image> images) {
  const auto containers = co_await runtime_.ListContainers(PodUid());
  if (!containers) co_return containers.error();

  std::set<std::string> names;
  for (const cri::ContainerEntry& container : *containers) names.insert(container.image_ref);
  for (const cri::Image& image : images) {
    if (used_ != nullptr && IsNamed(image, names)) used_->Note(image.id);
  }
  names.merge(SpellingsOf(spared_().value_or(std::vector<std::string>())));
  co_return names;
}

Task<Result<std::set<std::string>>> ImageGc::NamesOfSandboxImage() {
  const auto status = co_await runtime_.RuntimeStatus(/*verbose=*/true);
  if (!status) co_return status.error();
  std::set<std::string> names = SpellingsOf({settings_.sandbox_image});
  // containerd pins its sandbox image only if it pulled it itself.
  if (const auto text = status->info.find("config"); text != status->info.end()) {
    if (const auto config = ParseJson(text->second)) AddSpellings(names, JsonView(*config)["sandboxImage"].String());
  }
  // Not every version names it there, but each sandbox does.
  const auto sandboxes = co_await runtime_.ListSandboxes(PodUid());
  if (!sandboxes) co_return sandboxes.error();
  if (!sandboxes->empty()) {
    const auto sandbox = co_await runtime_.SandboxStatus(sandboxes->front().id, /*verbose=*/true);
    const auto info = ParseJson(sandbox ? sandbox->info : "");
    if (info) AddSpellings(names, JsonView(*info)["image"].String());
  }
  co_return names;
}

// Once for as long as the problem lasts. The runtime's absence is reported elsewhere.
void ImageGc::Report(const Status& status) {
  if (status.Is(Code::kUnavailable)) return;
  const std::string problem = status ? "" : status.error().message;
  if (std::exchange(last_problem_, problem) == problem || status) return;
  const std::string reason(Name(status.error().reason));
  recorder_.Send(nullptr, {Event::Kind::kWarning, reason.empty() ? "ImageGCFailed" : reason, problem});
}

void ImageGc::WriteMetrics(MetricsWriter& writer) const {
  writer.Counter("kubelet_image_garbage_collected_total", "Images removed, for their age or for space.");
  writer.Add(removed_for_age_, {{"reason", "age"}});
  writer.Add(removed_for_space_, {{"reason", "space"}});
}

}  // namespace podloop
