// How a container is stopped and started again.

#include "api/schema/validation.h"
#include "api/signals.h"

namespace podloop {
namespace {

constexpr size_t kMostRestartRules = 20;
constexpr size_t kMostExitCodes = 255;

void ValidateRestartRules(const Cursor& container, bool sidecar) {
  const Cursor rules = container["restartPolicyRules"];
  container["restartPolicy"].FailIf(rules && !container["restartPolicy"], "is required with restartPolicyRules");
  rules.FailIf(rules.Items().size() > kMostRestartRules, "must have at most 20 rules");
  for (const Cursor& rule : rules.Each()) {
    const Cursor codes = rule["exitCodes"]["values"];
    codes.FailIf(codes.Items().size() > kMostExitCodes, "must have at most 255 exit codes");
    rule["action"].FailIf(sidecar && rule["action"].Text() == "Restart",
                          "must be RestartAllContainers, since a sidecar is always restarted");
  }
}

void ValidateResizePolicy(const Cursor& container, bool never_restarts) {
  const std::vector<Cursor> policies = container["resizePolicy"].Each();
  RequireUnique(policies, "resourceName");
  for (const Cursor& policy : policies) {
    policy["restartPolicy"].FailIf(never_restarts && policy["restartPolicy"].Text() != "NotRequired",
                                   "must be NotRequired with restartPolicy: Never");
  }
}

void ValidateStopSignal(const Cursor& signal, JsonView os) {
  if (!signal) return;
  signal.FailIf(!os, "needs spec.os.name");
  if (!FindStopSignal(signal.Text())) signal.Fail("must be a signal such as SIGQUIT, got " + Quoted(signal.Text()));
}

}  // namespace

void ValidateRestarts(const Cursor& spec, const Cursor& container, bool init) {
  ValidateRestartRules(container, init && container["restartPolicy"].Text() == "Always");
  ValidateResizePolicy(container, spec["restartPolicy"].Text() == "Never");
  ValidateStopSignal(container["lifecycle"]["stopSignal"], spec.view()["os"]);
}

}  // namespace podloop
