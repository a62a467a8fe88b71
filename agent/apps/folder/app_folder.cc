#include "agent/apps/folder/app_folder.h"

#include <fmt/format.h>

#include <algorithm>

#include "agent/apps/folder/app_follower.h"
#include "agent/apps/folder/folder_record.h"
#include "base/log.h"
#include "base/text.h"
#include "base/words.h"

namespace podloop {
namespace {

// Those beyond kMaxApps are followed only to be refused.
constexpr size_t kMostFollowed = 2 * kMaxApps;

}  // namespace

// Lists the apps' folder, keeps a follower for each app, and says which apps there are.
class AppFolder::Watcher final : public AppFollower::Owner {
 public:
  Watcher(UvLoop& loop, const SourceSettings& settings, Checkpoints& checkpoints, AppSink& sink,
          AppFolderPeriods periods)
      : loop_(loop),
        checkpoints_(checkpoints),
        sink_(sink),
        periods_(periods),
        place_{.root = WithoutTrailingSlashes(settings.apps_dir)},
        events_(loop, place_.root, settings.file_check_frequency),
        listener_(events_, [this](const FileNotice&) { SurveyBy(loop_.Now() + periods_.quiet / 4); }),
        heard_all_at_(loop.Now() + periods.grace),
        stall_(loop, [this] { NoteStall(); }),
        sweep_(loop, [this] { Sweep(); }),
        woken_(loop),
        progressed_(loop) {
    Recall();
    tasks_.Spawn(Run());
  }

  Task<> Rescan(std::string name) {
    const uint64_t survey = surveys_begun_ + 1;
    SurveyBy(loop_.Now());
    while (surveys_ended_ < survey && !stalled_) co_await progressed_.Wait();
    if (name.empty()) {
      co_await LookAtAll();
    } else if (apps_.contains(name) || CheckAppName(name)) {
      co_await ReadOne(std::move(name));
    }
  }

  std::string Admit(const std::string& name) override {
    if (const Status valid = CheckAppName(name); !valid) return valid.error().message;
    if (admitted_.size() < kMaxApps) admitted_.insert(name);
    return admitted_.contains(name) ? "" : fmt::format("a machine may have at most {} apps", kMaxApps);
  }

  Task<> Remember() override {
    Store();
    // Checkpoints reports a failure and tries again.
    std::ignore = co_await checkpoints_.Flush(kAppFolderRecord, std::string(kAppFolderRecordName));
  }

  void Changed() override {
    sweep_.StartNoLaterThan(loop_.Now());
    progressed_.Notify();
  }

 private:
  using Follower = std::shared_ptr<AppFollower>;

  void Recall() {
    checkpoints_.Load(kAppFolderRecord,
                      [this](const Checkpoints::Record& record) { stored_ = LoadAppFolder(record.data); });
    record_lost_ = stored_.apps.empty() && checkpoints_.HasSetAside(kAppFolderRecord);
    // After a change of --apps-dir the apps are the same, and the mounts are not.
    const bool same_root = stored_.root == place_.root;
    if (same_root) place_.mounts = stored_.mounts;
    for (const auto& [name, mounts] : stored_.apps)
      Follow(name, same_root ? std::optional(mounts) : std::nullopt, true);
  }

  Follower Follow(const std::string& name, std::optional<KnownMounts> mounts, bool known) {
    Follower& app = apps_[name];
    if (app) return app;
    Admit(name);
    const auto filled = stored_.filled.find(name);
    const auto incomplete = stored_.incomplete.find(name);
    app = std::make_shared<AppFollower>(
        AppFollower::Parts{loop_, events_, sink_, *this, periods_}, AppsPlace{place_.root, std::move(mounts)}, name,
        known, known && filled != stored_.filled.end() ? filled->second : nullptr,
        incomplete != stored_.incomplete.end() ? std::optional(incomplete->second) : std::nullopt);
    return app;
  }

  Task<> ReadOne(std::string name) {
    const std::weak_ptr<AppFollower> app = Follow(name, place_.mounts, false);
    const uint64_t request = app.lock()->ReadAtOnce();
    while (!app.expired() && !app.lock()->HasServed(request)) co_await progressed_.Wait();
    list_awaited_ = true;
    Sweep();
  }

  Task<> LookAtAll() {
    const TimePoint deadline = loop_.Now() + periods_.quiet + kLongestScan;
    std::vector<std::pair<std::weak_ptr<AppFollower>, uint64_t>> requests;
    requests.reserve(apps_.size());
    for (const auto& [name, app] : apps_) requests.emplace_back(app, app->LookNow());
    const auto is_done = [](const auto& request) {
      const Follower app = request.first.lock();
      return !app || (app->HasServed(request.second) && !app->settling());
    };
    while (!std::ranges::all_of(requests, is_done) && loop_.Now() < deadline) co_await progressed_.WaitUntil(deadline);
    Sweep();
  }

  void SurveyBy(TimePoint time) {
    if (time >= survey_at_) return;
    survey_at_ = time;
    woken_.Notify();
  }

  Task<> Run() {
    while (true) {
      while (survey_at_ > loop_.Now()) co_await woken_.WaitUntil(survey_at_);
      ++surveys_begun_;
      survey_at_ = loop_.Now() + events_.period();
      auto work = [place = place_, known = KnownApps(), hooks = listener_.NewHooks()]() mutable {
        AppsSurvey survey = SurveyApps(place, known, hooks);
        return std::pair(std::move(survey), std::move(hooks));
      };
      stall_.Start(kLongestScan);
      auto [survey, hooks] = co_await Offload(loop_, std::move(work));
      stall_.Stop();
      stalled_ = false;
      if (listener_.Adopt(std::move(hooks))) SurveyBy(loop_.Now() + periods_.quiet / 4);
      Take(std::move(survey));
      surveys_ended_ = surveys_begun_;
      Changed();
    }
  }

  void Take(AppsSurvey survey) {
    place_.mounts = std::move(survey.mounts);
    if (survey.missing && KnownApps().empty() && !record_lost_) survey.problem.clear();
    // A mount raises no event.
    if (!survey.problem.empty()) SurveyBy(loop_.Now() + periods_.quiet);
    SetProblem(std::move(survey.problem));
    std::vector<std::string> unfollowed;
    for (std::string& name : survey.folders) {
      if (apps_.contains(name) || apps_.size() < kMostFollowed) {
        Follow(name, place_.mounts, false);
      } else {
        unfollowed.push_back(std::move(name));
      }
    }
    Warn(warned_unfollowed_, unfollowed, fmt::format("a machine may have at most {} apps", kMaxApps));
    Warn(warned_loose_, survey.loose_manifests, "an app's files belong in a sub-folder with the app's name");
  }

  // Once for each set of names.
  void Warn(uint64_t& warned, const std::vector<std::string>& names, std::string_view why) const {
    const std::string all = Join(names, ", ");
    if (std::exchange(warned, Fingerprint(all)) == Fingerprint(all) || names.empty()) return;
    log::Warn("{}: not reading {}: {}", place_.root, words::Shorten(all, 500), why);
  }

  void NoteStall() {
    stalled_ = true;
    SetProblem(fmt::format("{} has not answered for {}", place_.root, FormatDuration(kLongestScan)));
    progressed_.Notify();
  }

  void SetProblem(std::string problem) {
    if (problem == problem_) return;
    problem_ = std::move(problem);
    if (!problem_.empty()) log::Warn("the apps' folder cannot be read, so apps stay as they are: {}", problem_);
    sink_.SetProblem(problem_);
  }

  std::set<std::string> KnownApps() const {
    std::set<std::string> names;
    for (const auto& [name, app] : apps_) {
      if (app->known()) names.insert(name);
    }
    return names;
  }

  void Sweep() {
    const bool was_full = admitted_.size() == kMaxApps;
    std::erase_if(admitted_, [this](const std::string& name) {
      const AppFollower& app = *apps_.at(name);
      return app.ended() || (!app.present() && !app.settling());
    });
    // The folder may have come back since its follower's last look.
    if (std::erase_if(apps_, [](const auto& entry) { return entry.second->ended(); }) > 0) SurveyBy(loop_.Now());
    if (was_full && admitted_.size() < kMaxApps) {
      for (const auto& [name, app] : apps_) {
        if (app->present() && !admitted_.contains(name) && Admit(name).empty()) app->LookNow();
      }
    }
    List();
    Store();
  }

  void List() {
    if (surveys_ended_ == 0 || !problem_.empty()) return;
    std::set<std::string> names;
    bool any_settling = false;
    for (const auto& [name, app] : apps_) {
      if (app->present()) names.insert(name);
      any_settling = any_settling || app->settling();
    }
    if (!listed_ && loop_.Now() < heard_all_at_ && (record_lost_ || (any_settling && !list_awaited_))) {
      return sweep_.StartNoLaterThan(heard_all_at_);
    }
    if (listed_ == names) return;
    if (std::exchange(record_lost_, false)) checkpoints_.KeepSetAsideOnly(kAppFolderRecord, {});
    listed_ = names;
    sink_.Listed(names);
  }

  void Store() {
    AppFolderRecord record;
    for (const auto& [name, app] : apps_) {
      if (!app->known() || !admitted_.contains(name)) continue;
      record.apps[name] = app->mounts().value_or(KnownMounts());
      if (app->filled()) record.filled[name] = app->filled();
      if (app->incomplete()) record.incomplete[name] = *app->incomplete();
    }
    if (!record.apps.empty()) {
      record.root = place_.root;
      record.mounts = place_.mounts.value_or(KnownMounts());
    }
    if (record == stored_) return;
    stored_ = std::move(record);
    if (stored_.apps.empty()) return checkpoints_.Erase(kAppFolderRecord, kAppFolderRecordName);
    checkpoints_.Save(kAppFolderRecord, kAppFolderRecordName, StoreAppFolder(stored_));
  }

  UvLoop& loop_;
  Checkpoints& checkpoints_;
  AppSink& sink_;
  AppFolderPeriods periods_;
  AppsPlace place_;
  FolderEvents events_;
  FolderEvents::Listener listener_;

  AppFolderRecord stored_;
  bool record_lost_ = false;  // So there may be apps that are not known here.
  std::string problem_;
  uint64_t warned_unfollowed_ = 0;
  uint64_t warned_loose_ = 0;
  // The first listing waits for each app to be put, but not beyond this, nor while a caller waits for it.
  TimePoint heard_all_at_;
  bool list_awaited_ = false;
  std::optional<std::set<std::string>> listed_;

  TimePoint survey_at_;
  uint64_t surveys_begun_ = 0;
  uint64_t surveys_ended_ = 0;
  bool stalled_ = false;
  Timer stall_;
  Timer sweep_;
  Condition woken_;
  Condition progressed_;
  std::set<std::string> admitted_;
  std::map<std::string, Follower> apps_;
  TaskGroup tasks_;
};

AppFolder::AppFolder(UvLoop& loop, const SourceSettings& settings, Checkpoints& checkpoints, AppSink& sink,
                     AppFolderPeriods periods)
    : watcher_(std::make_unique<Watcher>(loop, settings, checkpoints, sink, periods)) {}

AppFolder::~AppFolder() = default;

Task<> AppFolder::Rescan(std::string name) { return watcher_->Rescan(std::move(name)); }

}  // namespace podloop
