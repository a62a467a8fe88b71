#include <fmt/format.h>

#include <algorithm>

#include "api/schema/defaults.h"
#include "api/schema/validation.h"
#include "api/sysctl_names.h"
#include "base/text.h"

namespace podloop {
namespace {

constexpr std::string_view kPodSeccompAnnotation = "seccomp.security.alpha.kubernetes.io/pod";
constexpr std::string_view kSeccompAnnotation = "container.seccomp.security.alpha.kubernetes.io/";

void ValidateProfiles(const Cursor& context) {
  for (const std::string_view key : {"seccompProfile", "appArmorProfile"}) {
    const Cursor name = context[key]["localhostProfile"];
    if (context[key]["type"].Text() != "Localhost") {
      name.Forbid("needs type: Localhost");
    } else {
      name.FailIf(!name || (key == "appArmorProfile" && name.Text().empty()), "is required with type: Localhost");
    }
  }
}

void ValidateContainerSecurity(const Cursor& container, bool host_users) {
  const Cursor context = container["securityContext"];
  ValidateProfiles(context);
  const Cursor escalation = context["allowPrivilegeEscalation"];
  if (!escalation.Bool(true)) {
    escalation.FailIf(context["privileged"].Bool(), "cannot be false for a privileged container");
    escalation.FailIf(std::ranges::count(context["capabilities"]["add"].Strings(), "CAP_SYS_ADMIN") > 0,
                      "cannot be false with CAP_SYS_ADMIN");
  }
  context["procMount"].FailIf(host_users && context["procMount"].Text() == "Unmasked",
                              "Unmasked needs hostUsers: false");
  if (!host_users) container["volumeDevices"].Forbid("cannot be used with hostUsers: false");
}

void ValidateSysctls(const Cursor& spec) {
  const std::vector<Cursor> sysctls = spec["securityContext"]["sysctls"].Each();
  RequireUnique(sysctls, "name");
  for (const Cursor& sysctl : sysctls) {
    const Cursor name = sysctl["name"];
    const SysctlNamespace space = NamespaceOfSysctl(DottedSysctl(name.Text()));
    name.FailIf(space == SysctlNamespace::kNet && spec["hostNetwork"].Bool(), "cannot be set with hostNetwork");
    name.FailIf(space == SysctlNamespace::kIpc && spec["hostIPC"].Bool(), "cannot be set with hostIPC");
  }
}

void ValidateSeccompAnnotation(const Cursor& annotation, JsonView field) {
  if (!annotation) return;
  const std::string_view text = annotation.Text();
  const json::value profile = ProfileOfAnnotation(text == "docker/default" ? "runtime/default" : text);
  annotation.FailIf((profile.is_null() && text != "localhost/") ||
                        !Matches(Syntax::kRelativePath, JsonView(profile)["localhostProfile"].Text()),
                    "must be runtime/default, unconfined or localhost/<relative path>");
  annotation.FailIf(field && field.Value() != profile, "must agree with securityContext.seccompProfile");
  annotation.Warn("has no effect since Kubernetes 1.27; use securityContext.seccompProfile");
}

void ValidateProfileAnnotations(const Cursor& pod) {
  std::map<std::string_view, JsonView> contexts;
  for (const Cursor& container : ContainersOf(pod["spec"])) {
    contexts.emplace(container["name"].Text(), container.view()["securityContext"]);
  }
  const JsonView pod_context = pod.view()["spec"]["securityContext"];
  const Cursor annotations = pod["metadata"]["annotations"];
  ValidateSeccompAnnotation(annotations[kPodSeccompAnnotation], pod_context["seccompProfile"]);
  for (const auto& member : annotations.Members()) {
    const std::string_view key = member.key();
    const auto found = contexts.find(key.substr(key.find('/') + 1));
    const JsonView context = found == contexts.end() ? JsonView() : found->second;
    if (key.starts_with(kSeccompAnnotation)) ValidateSeccompAnnotation(annotations[key], context["seccompProfile"]);
    if (!key.starts_with(kAppArmorAnnotation)) continue;
    const Cursor annotation = annotations[key];
    const json::value profile = ProfileOfAnnotation(annotation.Text());
    const JsonView field = context["appArmorProfile"] ? context["appArmorProfile"] : pod_context["appArmorProfile"];
    annotation.FailIf(found == contexts.end(), "must end with the name of a container");
    annotation.FailIf(profile.is_null() && !annotation.Text().empty(),
                      "must be runtime/default, unconfined or localhost/<profile>");
    annotation.FailIf(field && field.Value() != profile, "must agree with securityContext.appArmorProfile");
  }
}

void ForbidEach(const Cursor& object, std::string_view keys, std::string_view message) {
  for (const std::string_view key : Words(keys)) object[key].Forbid(message);
}

void ValidateOs(const Cursor& spec) {
  const std::string_view os = spec["os"]["name"].Text();
  const bool pod_host_process = spec["securityContext"]["windowsOptions"]["hostProcess"].Bool();
  std::vector<Cursor> holders = ContainersOf(spec);
  const auto host_processes = std::ranges::count_if(holders, [&](const Cursor& container) {
    return container["securityContext"]["windowsOptions"]["hostProcess"].Bool(pod_host_process);
  });
  spec["hostNetwork"].FailIf((host_processes > 0 || pod_host_process) &&
                                 (host_processes != std::ssize(holders) || !spec["hostNetwork"].Bool()),
                             "hostProcess needs hostNetwork, and must hold for every container");
  holders.push_back(spec);
  for (const Cursor& holder : holders) {
    const Cursor context = holder["securityContext"];
    if (os == "linux") context["windowsOptions"].Forbid("cannot be set for a Linux pod");
    if (os != "windows") continue;
    ForbidEach(context,
               "appArmorProfile seLinuxOptions seccompProfile fsGroup fsGroupChangePolicy sysctls runAsUser runAsGroup "
               "supplementalGroups supplementalGroupsPolicy seLinuxChangePolicy capabilities readOnlyRootFilesystem "
               "privileged allowPrivilegeEscalation procMount",
               "cannot be set for a Windows pod");
  }
  if (os != "windows") return;
  ForbidEach(spec, "hostUsers hostPID hostIPC shareProcessNamespace resources", "cannot be set for a Windows pod");
  spec["os"]["name"].Warn("podloop runs only Linux pods; the pod will be held back", Problem::Kind::kHeldBack);
}

}  // namespace

void ValidateSecurity(const Cursor& pod) {
  const Cursor spec = pod["spec"];
  const bool host_users = spec["hostUsers"].Bool(true);
  ValidateProfiles(spec["securityContext"]);
  for (const Cursor& container : ContainersOf(spec)) ValidateContainerSecurity(container, host_users);
  if (!host_users) ForbidEach(spec, "hostNetwork hostPID hostIPC", "cannot be used with hostUsers: false");
  if (spec["shareProcessNamespace"].Bool())
    spec["hostPID"].Forbid("cannot be used together with shareProcessNamespace");
  ValidateSysctls(spec);
  ValidateProfileAnnotations(pod);
  ValidateOs(spec);
}

}  // namespace podloop
