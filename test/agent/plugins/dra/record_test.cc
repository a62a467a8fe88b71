#include "base/files.h"
#include "test/agent/plugins/dra/claim_rig.h"

namespace podloop::dra {
namespace {

TEST_CASE_METHOD(ClaimRig, "a full disk holds a preparation back, and no release") {
  disk->full = true;
  CHECK(Reserve(a) == "cannot record the pod's claims: no space left on device");
  CHECK(Release(a).empty());
  CHECK(gear.calls.empty());
  CHECK_FALSE(Reserve(a).empty());
  disk->full = false;
  CHECK(Reserve(a).empty());
  disk->full = true;
  CHECK(Release(a).empty());
  CHECK(gear.prepared.empty());
}

TEST_CASE_METHOD(ClaimRig, "a later agent serves a running pod from the record, and prepares again for a new sandbox") {
  REQUIRE(Reserve(a).empty());
  const Texts devices = CdiOf(a, 0);
  api.SetDown(true);
  Restart();
  CHECK(Reserve(a, Occasion::kLiveSandbox).empty());
  CHECK(CdiOf(a, 0) == devices);
  gear.Reboot();
  Register(gear);
  const int writes = disk->writes;
  CHECK(Reserve(a).empty());
  CHECK(gear.prepared.contains(pair));
  CHECK(CdiOf(a, 0) == devices);
  CHECK(disk->writes == writes);
}

TEST_CASE_METHOD(ClaimRig, "the kubelet's record is taken over") {
  disk->files[StateFile::kName] = *ReadFile("test/samples/dra_manager_state-kubelet");
  Restart();
  CHECK(Reserve(a, Occasion::kLiveSandbox).empty());
  CHECK(CdiOf(a, 1) == Texts{"example.com/gear=0da4810d-e4c6-45cc-8960-be37361df581-full"});
  Register(gear);
  CHECK(Release(a).empty());
  CHECK(gear.calls == Texts{"-pair"});
  CHECK(OnDisk().empty());
}

TEST_CASE_METHOD(ClaimRig, "the devices of a claim that the kubelet has recorded go to no other") {
  REQUIRE(Reserve(a).empty());
  Claims recorded = OnDisk();
  recorded.begin()->second.allocation.reset();
  disk->files[StateFile::kName] = EncodeState(recorded);
  Restart();
  Register(gear);
  REQUIRE(Reserve(a, Occasion::kLiveSandbox).empty());
  loop.RunFor(1s);
  PutClaim("next", {AllocatedDevice("x", "gear", "1")}, {"c"});
  CHECK_THAT(Reserve(PodWithClaims("c", {"next"})), EndsWith("the device gear/node/1"));
}

TEST_CASE("podloop's own record is read, and written the same") {
  const std::string sample = *ReadFile("test/samples/dra_manager_state");
  const Claims claims = *DecodeState(sample);
  const Claim& claim = claims.at({"default", "pair"});
  CHECK(claim.users == std::set{PodUid("a"), PodUid("b")});
  CHECK(claim.parts.at("gear") ==
        DriverPart{Preparation::kRemembered, {{"node", "0", {"left"}, {"example.com/gear=0"}, "share"}}});
  CHECK(claim.parts.at("tape").preparation == Preparation::kPossible);
  CHECK(claim.allocation == Allocation{{"gear/node/0", false}, {"tape/node/0", true}});
  CHECK(EncodeState(claims) == sample);
}

TEST_CASE("a pod keeps the names of its claims in the local copy") {
  const PodPtr pod = PodWithClaims("c", {"template"}, R"({
    "resourceClaimStatuses": [{"name": "my-template", "resourceClaimName": "made"}],
    "extendedResourceClaimStatus": {"resourceClaimName": "extended", "requestMappings": [
      {"containerName": "none", "resourceName": "example.com/gear", "requestName": "r1"}]}})");
  const PodPtr loaded = *LoadPod(StorePod(*pod));
  CHECK(SharesOf(*loaded, "all").at(0).claim.name == "made");
  CHECK(SharesOf(*loaded, "none").at(0).request == "r1");
}

TEST_CASE_METHOD(ClaimRig, "a damaged record is set aside, and running pods are recorded again") {
  REQUIRE(Reserve(a).empty());
  std::string& bytes = disk->files.at(StateFile::kName);
  bytes.replace(bytes.find("pair"), 4, "pear");
  Restart();
  Register(gear);
  CHECK(disk->files.contains("dra_manager_state.damaged"));
  CHECK(claims().Holders().empty());
  CHECK(Reserve(a, Occasion::kLiveSandbox).empty());
  CHECK(OnDisk().size() == 1);
}

}  // namespace
}  // namespace podloop::dra
