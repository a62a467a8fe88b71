#pragma once

#include "runtime/images/image_access.h"
#include "runtime/images/record_files.h"

namespace podloop {

// The intents and records of pulls, this agent's and the kubelet's. They are read once, and then answered from memory.
class PullRecords {
  struct Intent {
    ImageName name;
    int pulls = 0;  // In flight.
    // An earlier agent left it, and its image has not been seen to be absent since.
    bool inherited = false;
    // A pull ended with its outcome unknown, and may go on in the runtime.
    std::optional<TimePoint> doubted_at;
  };

 public:
  // One pull in flight. Unless End is called, its outcome is unknown and its intent stays.
  class Pull {
   public:
    // `image` is as the pod spells it, and valid.
    Pull(PullRecords& records, std::string image);
    Pull(const Pull&) = delete;
    Pull& operator=(const Pull&) = delete;
    ~Pull();

    // Until this has succeeded, a crash would make the image look preloaded.
    Task<Status> AwaitIntent() { return records_.files_.Flush(IntentPath(image_)); }
    // It brought nothing, or what it brought has been granted.
    void End() { ended_ = true; }

   private:
    PullRecords& records_;
    std::string image_;
    bool ended_ = false;
  };

  // `disk` is the root folder. With `keep_preloaded_open`, an image's first record opens the names that it had before.
  PullRecords(Loop& loop, std::shared_ptr<CheckpointDisk> disk, bool keep_preloaded_open);

  // For an image that the runtime has, asked for as `spelled`. The answer is good until the next change.
  PullEvidence Look(const cri::Image& image, std::string_view spelled);
  void NoteAbsent(const std::string& spelled);
  void Grant(const cri::Image& image, const ImageName& name, const Access& access);
  // Waits for the disk. A record that cannot be written is tried again, and its intent stays meanwhile.
  Task<> Flush(std::string image_id);
  // Drops the records of the images that were gone by `asked_at`, and the intents that can bring nothing any more.
  void KeepOnly(const std::vector<cri::Image>& images, TimePoint asked_at);

 private:
  struct Entry {
    PullRecord record;
    TimePoint granted_at;
    std::set<std::string> had_digest_in;
  };

  void LoadIntent(const std::string& path, const Result<std::string>& bytes);
  void LoadRecord(const std::string& path, const Result<std::string>& bytes);
  void Inherit(const std::string& spelled);
  void RecogniseIntents(const cri::Image& image, std::string_view spelled);
  void SettleIntents(const cri::Image& image);
  std::vector<ImageName> IntentsOf(const cri::Image& image) const;
  bool IsUnreadable(const cri::Image& image) const;

  Loop& loop_;
  bool keep_preloaded_open_;
  RecordFiles files_;
  std::map<std::string, Intent, std::less<>> intents_;  // By the image as it was spelled.
  std::map<std::string, Entry> entries_;                // By image id.
  // By path. Each name is a hash, so a file can still be told from its image.
  std::set<std::string> unreadable_intents_;
  std::set<std::string> unreadable_records_;
  bool unlisted_ = false;  // A whole folder could not be read.
};

}  // namespace podloop
