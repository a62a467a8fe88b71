#pragma once

// The blocking half of ClaimFolders.
//
//   <claims>/<ns>/<name>/data         what pods mount
//   <claims>/<ns>/<name>/claim.json   its record
//   <copies>/<ns>/<name>/claim.json   the same, which tells a claim whose disk is away from one that is new

#include "agent/apps/claims/claim_record.h"
#include "agent/apps/interfaces/claim_store.h"
#include "api/settings.h"

namespace podloop {

struct ClaimPlaces {
  std::string claims;
  std::string copies;
  std::string fstab = "/etc/fstab";
};
ClaimPlaces PlacesOfClaims(const PathSettings& paths);

// With only `ns` and `name`, in order.
Result<std::vector<ClaimSpec>> FindClaims(const ClaimPlaces& places);
// Deletes the data of removed claims.
Status SweepRemovedClaims(const ClaimPlaces& places);

// A pod that may write to a claim.
struct ClaimWriter {
  int64_t user = -1;  // If its image decides, -1.
  std::optional<int64_t> fs_group;
};

// One claim. Only one call at a time may work on it.
class ClaimOnDisk {
 public:
  // Fails for what cannot be a claim's name.
  static Result<ClaimOnDisk> At(ClaimPlaces places, std::string ns, std::string name);

  std::string FullName() const { return ns_ + "/" + name_; }
  std::string DataFolder() const { return Folder() + "/data"; }

  // Without its size; kNotFound if there is no such claim.
  Result<ClaimReport> Inspect() const;
  Status Provide(const std::string& app, int64_t requested_bytes, WallTime now) const;
  Result<BoundVolume> Bind(const std::optional<ClaimWriter>& writer) const;
  // Takes it away in one step, and leaves its data to SweepRemovedClaims.
  Status Remove() const;

 private:
  struct Found;
  ClaimOnDisk() = default;
  std::string Folder() const { return places_.claims + "/" + FullName(); }
  std::string CopyFolder() const { return places_.copies + "/" + FullName(); }
  Result<Found> Find() const;
  Error NoSuchClaim() const;
  Status CheckData(const Found& found) const;
  Status MakeData() const;
  Status Note(const Found& found, ClaimRecord record) const;
  Status CheckRemovable() const;

  ClaimPlaces places_;
  std::string ns_;
  std::string name_;
};

}  // namespace podloop
