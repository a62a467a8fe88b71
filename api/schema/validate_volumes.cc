#include <algorithm>

#include "api/schema/container_reader.h"
#include "api/schema/validation.h"
#include "base/text.h"

namespace podloop {
namespace {

void ValidateDownwardFiles(const Cursor& source) {
  for (const Cursor& file : source["downwardAPI"]["items"].Each()) {
    ValidateDownwardRefs(file, true);
    RequireOneOf(file, {"fieldRef", "resourceFieldRef"});
  }
}

void ValidateProjected(const Cursor& projected, bool has_account) {
  std::vector<Cursor> files;
  for (const Cursor& source : projected["sources"].Each()) {
    ValidateDownwardFiles(source);
    int kinds = source["serviceAccountToken"] ? 1 : 0;
    for (const char* kind : {"secret", "configMap", "downwardAPI"}) {
      kinds += source[kind] ? 1 : 0;
      std::ranges::move(source[kind]["items"].Each(), std::back_inserter(files));
    }
    if (!has_account) source["serviceAccountToken"].Forbid("needs spec.serviceAccountName");
    source.FailIf(kinds > 1, "must have only one kind of source; start each with \"- \"");
  }
  RequireUnique(files, "path");
}

void ValidateClaimTemplate(const Cursor& claim) {
  if (!claim) return;
  for (const auto& member : claim["metadata"].Members()) {
    claim["metadata"][member.key()].FailIf(member.key() != "labels" && member.key() != "annotations",
                                           "only labels and annotations can be set here");
  }
  ValidateClaimSpec(claim["spec"]);
}

void ValidateIscsiName(const Cursor& name) {
  const std::string_view text = name.Text();
  const std::vector<std::string_view> parts = Split(text, '.');
  const bool iqn = text.starts_with("iqn.") && parts.size() > 2 && parts[1].size() == 7 && parts[1][4] == '-' &&
                   text.find(':') < text.size() - 1;
  name.FailIf(name && !iqn && !(text.starts_with("eui.") && text.size() == 20) &&
                  !(text.starts_with("naa.") && text.size() == 36),
              "must be an iSCSI name such as iqn.2001-04.com.example:disk");
}

// The kinds that podloop does not run.
void ValidateDriverVolume(const Cursor& volume) {
  const Cursor iscsi = volume["iscsi"];
  ValidateIscsiName(iscsi["iqn"]);
  ValidateIscsiName(iscsi["initiatorName"]);
  iscsi["secretRef"].FailIf((iscsi["chapAuthDiscovery"] || iscsi["chapAuthSession"]) && !iscsi["secretRef"],
                            "is required with CHAP");
  const Cursor fc = volume["fc"];
  fc["lun"].FailIf(fc["targetWWNs"] && !fc["lun"], "is required with targetWWNs");
  RequireOneOf(fc, {"targetWWNs", "wwids"});
  const Cursor dataset = volume["flocker"]["datasetName"];
  dataset.FailIf(dataset.Text().find('/') != std::string_view::npos, "must not contain '/'");
  RequireOneOf(volume["flocker"], {"datasetName", "datasetUUID"});
  if (const Cursor uri = volume["azureDisk"]["diskURI"]) {
    const std::string prefix = volume["azureDisk"]["kind"].Text() == "Managed" ? "/subscriptions/" : "https://";
    uri.FailIf(!uri.Text().starts_with(prefix), "must start with " + prefix + " for this kind of disk");
  }
  const Cursor registry = volume["quobyte"]["registry"];
  for (const std::string_view server : Split(registry.Text(), ',')) {
    registry.FailIf(server.find(':') == std::string_view::npos, "must be host:port pairs, separated by commas");
  }
  const Cursor driver = volume["csi"]["driver"];
  driver.FailIf(driver && (driver.Text().size() > 63 || !Matches(Syntax::kDnsSubdomain, Lower(driver.Text()))),
                "must be a domain name of at most 63 characters");
  const Cursor options = volume["flexVolume"]["options"];
  for (const auto& option : options.Members()) {
    const std::string domain = "." + Lower(option.key().substr(0, option.key().find('/')));
    options[option.key()].FailIf(domain.ends_with(".kubernetes.io") || domain.ends_with(".k8s.io"),
                                 "kubernetes.io and k8s.io are reserved");
  }
}

}  // namespace

void ValidateClaimSpec(const Cursor& spec) {
  ValidateLabelSelector(spec["selector"]);
  const Cursor requests = spec["resources"]["requests"];
  requests["storage"].FailIf(AmountOf(ReadResourceList(requests.view()), "storage") <= Quantity(), "must be above 0");
  const std::vector<std::string> modes = spec["accessModes"].Strings();
  const auto once = std::ranges::count(modes, "ReadWriteOncePod");
  spec["accessModes"].FailIf(once > 0 && once < std::ssize(modes), "ReadWriteOncePod excludes other modes");
  for (const char* key : {"dataSource", "dataSourceRef"}) {
    spec[key].FailIf(spec[key] && !spec[key]["apiGroup"] && spec[key]["kind"].Text() != "PersistentVolumeClaim",
                     "must be a PersistentVolumeClaim unless it has an apiGroup");
  }
}

void ValidateVolumes(const Cursor& spec) {
  const std::vector<Cursor> volumes = spec["volumes"].Each();
  RequireUnique(volumes, "name");
  for (const Cursor& volume : volumes) {
    const Cursor size = volume["emptyDir"]["sizeLimit"];
    size.FailIf(size.Text().starts_with('-'), "must not be negative");
    ValidateDownwardFiles(volume);
    ValidateProjected(volume["projected"], static_cast<bool>(spec["serviceAccountName"]));
    ValidateClaimTemplate(volume["ephemeral"]["volumeClaimTemplate"]);
    ValidateDriverVolume(volume);
    volume.FailIf(volume.Members().size() - volume.Members().count("name") > 1, "must have only one kind of source");
  }
}

}  // namespace podloop
