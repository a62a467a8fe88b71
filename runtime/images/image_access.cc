#include "runtime/images/image_access.h"

#include <algorithm>

namespace podloop {
namespace {

bool AnyIn(const std::vector<std::string>& listed, const ImageName& repository) {
  return std::ranges::any_of(ParseListed(listed),
                             [&](const ImageName& name) { return IsSameRepository(repository, name); });
}

bool IsSameName(const ImageName& asked, const ImageName& listed) {
  return IsSameRepository(asked, listed) &&
         (listed.digest.empty() ? asked.tag == listed.tag : asked.digest == listed.digest);
}

}  // namespace

std::vector<ImageName> ParseListed(const std::vector<std::string>& listed) {
  std::vector<ImageName> names;
  for (const std::string& text : listed) {
    if (Result<ImageName> name = ParseImageName(text)) names.push_back(std::move(*name));
  }
  return names;
}

bool IsSameRepository(const ImageName& asked, const ImageName& listed) {
  if (asked.registry != "docker.io" || listed.registry == "docker.io") {
    return asked.registry == listed.registry && asked.path == listed.path;
  }
  constexpr std::string_view kLibrary = "library/";
  const std::string short_name = asked.path.substr(asked.path.starts_with(kLibrary) ? kLibrary.size() : 0);
  return listed.Repository().ends_with("/" + short_name);
}

bool GoesBy(const cri::Image& image, const ImageName& asked) {
  const auto same = [&](const ImageName& listed) { return IsSameName(asked, listed); };
  return std::ranges::any_of(ParseListed(image.tags), same) || std::ranges::any_of(ParseListed(image.digests), same);
}

bool HasDigestIn(const cri::Image& image, const ImageName& repository) { return AnyIn(image.digests, repository); }

bool LooksImported(const cri::Image& image, const ImageName& name) {
  return AnyIn(image.tags, name) && !HasDigestIn(image, name);
}

Standing StandingOf(const cri::Image& image, const ImageName& name, const PullEvidence& evidence) {
  using enum Standing;
  if (evidence.unreadable) return kGuarded;
  const PullRecord* record = evidence.record;
  const bool is_imported = LooksImported(image, name);
  if (record != nullptr) {
    if (const auto access = record->by_repository.find(name.Repository()); access != record->by_repository.end()) {
      if (access->second.everyone) return kPublic;
      // It was removed and imported since the record was written.
      return evidence.had_digest_in.contains(access->first) && is_imported ? kLooksImported : kGuarded;
    }
  }
  for (const ImageName& intent : evidence.intents) {
    const bool has_own_name =
        AnyIn(image.tags, name) && !IsSameRepository(intent, name) && !IsSameRepository(name, intent);
    if (!has_own_name) return is_imported ? kLooksImported : kGuarded;
  }
  if (record == nullptr) return kPreloaded;
  // The kubelet leaves a record with no repository for a pull that it lost track of, under whichever name.
  return !record->by_repository.empty() && is_imported ? kPreloaded : kGuarded;
}

std::set<std::string> EarlierRepositories(const cri::Image& image, const ImageName& pulled,
                                          std::span<const ImageName> other_pulls) {
  const auto any_pull = [&](const auto& accounts_for) {
    return accounts_for(pulled) || std::ranges::any_of(other_pulls, accounts_for);
  };
  std::set<std::string> repositories;
  for (const ImageName& tag : ParseListed(image.tags)) {
    if (!any_pull([&](const ImageName& pull) { return IsSameName(pull, tag); })) repositories.insert(tag.Repository());
  }
  for (const ImageName& digest : ParseListed(image.digests)) {
    if (!any_pull([&](const ImageName& pull) { return IsSameRepository(pull, digest); })) {
      repositories.insert(digest.Repository());
    }
  }
  return repositories;
}

bool IsExempt(const ImageSettings& settings, const ImageName& name) {
  if (settings.verification != VerificationPolicy::kNeverVerifyAllowlisted) {
    return settings.verification == VerificationPolicy::kNeverVerify;
  }
  const std::string repository = name.Repository();
  return std::ranges::any_of(settings.verification_allowlist, [&](std::string_view entry) {
    return entry.ends_with("/*") ? repository.starts_with(entry.substr(0, entry.size() - 1)) : repository == entry;
  });
}

bool TrustsPreloaded(const ImageSettings& settings) {
  return settings.verification == VerificationPolicy::kNeverVerify ||
         settings.verification == VerificationPolicy::kNeverVerifyPreloaded;
}

const Login* FindHolder(const Access& access, const Keyring& logins) {
  auto found = std::ranges::find_if(logins, [&](const Login& login) {
    const std::string hash = HashOf(login);
    return std::ranges::any_of(access.secrets, [&](const auto& secret) { return secret.second == hash; });
  });
  if (found != logins.end()) return &*found;
  found = std::ranges::find_if(logins, [&](const Login& login) {
    // Without a uid, a Secret cannot be told from an earlier one of its name.
    return login.secret && !login.secret->uid.empty() && access.secrets.contains(*login.secret);
  });
  return found == logins.end() ? nullptr : &*found;
}

}  // namespace podloop
