#pragma once

#include "agent/apps/app.h"

namespace podloop::apps {

// Says which of the pods that nobody asks for may yet be an app's.
class AppDoubts final : public SourceDoubts {
 public:
  // `listed` has the apps that have a folder, once that is known.
  AppDoubts(const AppsByName& apps, const std::optional<std::set<std::string>>& listed)
      : apps_(apps), listed_(listed) {}

  bool MayWantPod(const std::string& ns, const std::string& name, bool on_record) const override;
  bool NamesUid(const PodUid& uid) const override;
  bool IsReadable() const override;

 private:
  const AppsByName& apps_;
  const std::optional<std::set<std::string>>& listed_;
};

}  // namespace podloop::apps
