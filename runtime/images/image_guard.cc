#include "runtime/images/image_guard.h"

#include <algorithm>

#include "runtime/images/pull_secrets.h"

namespace podloop {
namespace {

// Far longer than a runtime takes between an image's names.
constexpr Duration kSecondLookAfter = 2s;
// Beyond this many, a Secret that passes by its hash is not noted, so that namespaces that come and go cost no writes.
constexpr size_t kMaxSecretsNotedInPassing = 100;
constexpr std::string_view kIdAsPath = "library/sha256";

}  // namespace

ImageGuard::ImageGuard(Loop& loop, const ImageSettings& settings, std::shared_ptr<CheckpointDisk> disk)
    : loop_(loop), settings_(settings), records_(loop, std::move(disk), TrustsPreloaded(settings)) {}

Task<bool> ImageGuard::Admits(Runtime& runtime, References& references, PodPtr pod, std::string spelled,
                              cri::Image image) {
  if (settings_.verification == VerificationPolicy::kNeverVerify) co_return true;
  // A revert names an import by its id once another has taken its tag, and then no entry of the list can name it.
  const bool is_reverted_import = pod->IsStatic() && spelled == image.id && image.tags.empty() &&
                                  settings_.verification == VerificationPolicy::kNeverVerifyAllowlisted;
  for (const ImageName& name : NamesToJudge(image, spelled)) {
    // An id reads as a name in docker.io/library, which the list may hold.
    if (name.path != kIdAsPath && IsExempt(settings_, name)) co_return true;
    const Standing standing = StandingNow(image, spelled, name);
    if (standing == Standing::kPublic) co_return true;
    if (standing == Standing::kPreloaded && (TrustsPreloaded(settings_) || is_reverted_import)) co_return true;
    if (co_await HoldsSecret(references, pod, image, name)) co_return true;
    if (co_await HoldsAccount(references, pod, AccessTo(image, name))) co_return true;
    if (!TrustsPreloaded(settings_)) continue;
    if (standing == Standing::kLooksImported && co_await IsImport(runtime, image.id, spelled, name)) co_return true;
    // No record that is damaged or out of date may keep the machine's own pods from what was imported for them.
    if (standing == Standing::kGuarded && pod->IsStatic() && LooksImported(image, name)) co_return true;
  }
  co_return false;
}

bool ImageGuard::StaysOpenTo(const cri::Image& image, const std::string& image_id) const {
  return TrustsPreloaded(settings_) && (image_id == image.id || std::ranges::count(image.digests, image_id) > 0);
}

// A pod that asks by id, as a reverted release does, gets what any of the image's names would give it.
std::vector<ImageName> ImageGuard::NamesToJudge(const cri::Image& image, const std::string& spelled) {
  std::vector<std::string> names{spelled};
  if (spelled != image.id) return ParseListed(names);
  names.insert(names.end(), image.tags.begin(), image.tags.end());
  names.insert(names.end(), image.digests.begin(), image.digests.end());
  if (const PullRecord* record = records_.Look(image, spelled).record) {
    for (const auto& [repository, access] : record->by_repository) names.push_back(repository);
  }
  return ParseListed(names);
}

Standing ImageGuard::StandingNow(const cri::Image& image, const std::string& spelled, const ImageName& name) {
  return StandingOf(image, name, records_.Look(image, spelled));
}

Access ImageGuard::AccessTo(const cri::Image& image, const ImageName& name) {
  const PullRecord* record = records_.Look(image, "").record;
  if (record == nullptr) return {};
  const auto access = record->by_repository.find(name.Repository());
  return access == record->by_repository.end() ? Access() : access->second;
}

// The finding is stored, since an intent that outlasts this agent would put the image in doubt again.
Task<bool> ImageGuard::IsImport(Runtime& runtime, std::string image_id, std::string spelled, ImageName name) {
  co_await Sleep(loop_, kSecondLookAfter);
  const Result<cri::Image> image = co_await runtime.ImageStatus(image_id);
  if (!image || StandingNow(*image, spelled, name) == Standing::kGuarded) co_return false;
  records_.Grant(*image, name, {.everyone = true});
  co_await records_.Flush(image_id);
  co_return true;
}

Task<bool> ImageGuard::HoldsSecret(References& references, PodPtr pod, cri::Image image, ImageName name) {
  if (AccessTo(image, name).secrets.empty()) co_return false;
  const PullSecrets secrets = co_await ReadPullSecrets(references, pod);
  const Access access = AccessTo(image, name);
  const Keyring logins = Matching(secrets.logins, name);
  if (const Login* holder = FindHolder(access, logins)) {
    // So that it still passes once it has been rotated, or copied after that, with the registry out of reach.
    if (access.secrets.size() < kMaxSecretsNotedInPassing) records_.Grant(image, name, AccessThrough(*holder));
    co_await records_.Flush(image.id);
    co_return true;
  }
  // Whoever writes manifests could write the Secret again with any content, so its loss need not stop the pod.
  co_return pod->IsStatic() && std::ranges::any_of(pod->spec.image_pull_secrets, [&](const std::string& secret) {
    return access.secrets.contains(StaticSecret(*pod, secret));
  });
}

Task<bool> ImageGuard::HoldsAccount(References& references, PodPtr pod, Access access) {
  const std::string& name = pod->spec.service_account;
  const auto first = access.accounts.lower_bound({pod->ns, name, ""});
  if (pod->IsStatic() || first == access.accounts.end() || first->ns != pod->ns || first->name != name) co_return false;
  const Result<ServiceAccount> account = co_await references.Account(pod);
  if (!account) co_return false;
  co_return access.accounts.contains({pod->ns, name, account->uid});
}

Task<Result<std::unique_ptr<PullRecords::Pull>>> ImageGuard::BeginPrivatePull(Runtime& runtime, std::string spelled) {
  const Result<cri::Image> present = co_await runtime.ImageStatus(*WithDefaultTag(spelled));
  if (!present && !present.Is(Code::kNotFound)) co_return present.error();
  if (!present) records_.NoteAbsent(spelled);
  // What was open to all must not be closed by a pull that finds it there already, nor by that pull's intent.
  const ImageName name = *ParseImageName(spelled);
  if (present && StandingNow(*present, spelled, name) == Standing::kPreloaded && TrustsPreloaded(settings_)) {
    records_.Grant(*present, name, {.everyone = true});
    co_await records_.Flush(present->id);
  }
  auto pull = std::make_unique<PullRecords::Pull>(records_, spelled);
  const Status stored = co_await pull->AwaitIntent();
  if (stored || IsExempt(settings_, name)) co_return std::move(pull);
  pull->End();
  co_return Error{"it is not pulled until that can be recorded: " + stored.error().message, stored.error().code};
}

}  // namespace podloop
