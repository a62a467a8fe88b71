#pragma once

#include "agent/apps/interfaces/app_directory.h"

namespace podloop::debug {

// Answers with whatever a test has put in it.
struct FakeApps final : AppDirectory {
  std::string folder_problem;
  std::map<std::string, AppReport> reports;
  AppPtr spec;  // Of every revision.
  std::vector<ClaimReport> claims;
  std::vector<std::string> claim_users;
  int releases = 0;
  Broadcast<const std::string&> changes;

  const std::string& problem() const override { return folder_problem; }
  std::vector<std::string> Names() const override {
    std::vector<std::string> names;
    names.reserve(reports.size());
    for (const auto& [name, report] : reports) names.push_back(name);
    return names;
  }
  std::optional<AppReport> Report(const std::string& name) const override {
    return reports.contains(name) ? std::optional(reports.at(name)) : std::nullopt;
  }
  Subscription OnChange(std::function<void(const std::string&)> listener) override {
    return changes.Subscribe(std::move(listener));
  }
  Task<Result<AppPtr>> LoadRevision(std::string, int) override { co_return spec; }
  Task<Result<int>> Release(std::string name) override {
    ++releases;
    co_return reports.at(name).wanted;
  }
  Task<Result<int>> Rollback(std::string name) override { co_return reports.at(name).rollback_target; }
  Task<Status> SetStopped(std::string name, bool stopped) override {
    reports.at(name).state = stopped ? AppReport::State::kStopped : AppReport::State::kReady;
    co_return Status();
  }
  Task<Result<std::vector<ClaimReport>>> Claims() override { co_return claims; }
  std::vector<std::string> UsersOfClaim(const std::string&, const std::string&) const override { return claim_users; }
  Task<Status> RemoveClaim(std::string ns, std::string name) override {
    std::erase_if(claims, [&](const ClaimReport& each) { return each.claim.ns == ns && each.claim.name == name; });
    co_return Status();
  }
};

}  // namespace podloop::debug
