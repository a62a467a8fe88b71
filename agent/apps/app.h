#pragma once

#include "agent/apps/app_controller.h"
#include "api/apps/read_app.h"

namespace podloop::apps {

// Turns what an app's folder and the operator ask for into revisions and orders, which its controller carries out.
class App {
 public:
  App(Stage& stage, std::string name, StoredApp stored)
      : stage_(stage), name_(std::move(name)), controller_(stage, name_, std::move(stored)) {}

  void Read(AppReading reading);
  void Delete();
  // As in AppDirectory.
  Task<Result<int>> Release();
  Task<Result<int>> Rollback();
  Task<Status> SetStopped(bool stopped);
  AppReport Report(bool explained) const;

  AppController& controller() { return controller_; }

 private:
  void ProposeFolder();
  Task<Result<int>> ProposeCopyOf(int revision);

  Stage& stage_;
  std::string name_;
  AppReading folder_;
  AppController controller_;
};

using AppsByName = std::map<std::string, std::shared_ptr<App>>;

}  // namespace podloop::apps
