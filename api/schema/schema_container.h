#pragma once

#include "api/schema/schema_common.h"

namespace podloop::schema {

inline constexpr Field kPort[] = {
    Str("name", kPortName),
    Int32("hostPort").Within(1, 65535),
    Int32("containerPort").Required().Within(1, 65535),
    Str("protocol").OneOf("TCP UDP SCTP").Default("TCP"),
    Str("hostIP"),
};

inline constexpr Field kEnvSource[] = {Str("name", kNamePrefix).Required(), Bool("optional").KeepsZero()};
inline constexpr Field kEnvFrom[] = {
    Str("prefix", kEnvName),
    Object("configMapRef", kEnvSource),
    Object("secretRef", kEnvSource),
};
inline constexpr Field kKeySelector[] = {
    Str("name", kDnsSubdomain).Required(),
    Str("key", kDataKey).Required(),
    Bool("optional").KeepsZero(),
};
inline constexpr Field kFileKeySelector[] = {
    Str("volumeName").Required(),
    Str("path", kRelativePath).Required(),
    Str("key", kEnvName).Required(),
    Bool("optional").KeepsZero(),
};
inline constexpr Field kValueFrom[] = {
    Object("fieldRef", kFieldSelector),      Object("resourceFieldRef", kResourceSelector),
    Object("configMapKeyRef", kKeySelector), Object("secretKeyRef", kKeySelector),
    Object("fileKeyRef", kFileKeySelector),
};
inline constexpr Field kEnvVar[] = {
    Str("name", kEnvName).Required(),
    Str("value").Sensitive(),
    Object("valueFrom", kValueFrom),
};

inline constexpr Field kResourceClaim[] = {Str("name").Required(), Str("request", kDnsLabel)};
inline constexpr Field kResources[] = {
    Amount("limits").Map(kQualifiedName),
    Amount("requests").Map(kQualifiedName),
    Object("claims", kResourceClaim).List().ClusterOnly(),
};
inline constexpr Field kResizePolicy[] = {
    Str("resourceName").Required().OneOf("cpu memory"),
    Str("restartPolicy").Required().OneOf("NotRequired RestartContainer"),
};
inline constexpr Field kExitCodes[] = {Str("operator").Required().OneOf("In NotIn"), Int32("values").List()};
inline constexpr Field kRestartRule[] = {
    Str("action").Required().OneOf("Restart RestartAllContainers"),
    Object("exitCodes", kExitCodes).Required(),
};

inline constexpr Field kVolumeMount[] = {
    Str("name").Required(),
    Bool("readOnly"),
    Str("recursiveReadOnly").KeepsZero().OneOf("Disabled IfPossible Enabled"),
    Str("mountPath").Required(),
    Str("subPath", kRelativePath),
    Str("mountPropagation").KeepsZero().OneOf("None HostToContainer Bidirectional"),
    Str("subPathExpr", kRelativePath),
};
inline constexpr Field kVolumeDevice[] = {Str("name").Required(), Str("devicePath", kHostPath).Required()};

inline constexpr Field kPortOrName = Field{"port", Shape::kPort}.Required().Within(1, 65535);
inline constexpr Field kExec[] = {Str("command").List().Required()};
inline constexpr Field kHeader[] = {Str("name", kHeaderName).Required(), Str("value").Sensitive()};
inline constexpr Field kHttpGet[] = {
    Str("path").Default("/"),
    kPortOrName,
    Str("host"),
    Str("scheme").OneOf("HTTP HTTPS").Default("HTTP"),
    Object("httpHeaders", kHeader).List(),
};
inline constexpr Field kTcpSocket[] = {kPortOrName, Str("host")};
inline constexpr Field kGrpc[] = {Int32("port").Required().Within(1, 65535), Str("service").Default("")};
inline constexpr Field kSleep[] = {Int64("seconds").AtLeast(0).Default("0")};
inline constexpr Field kProbe[] = {
    Object("exec", kExec),
    Object("httpGet", kHttpGet),
    Object("tcpSocket", kTcpSocket),
    Object("grpc", kGrpc),
    Int32("initialDelaySeconds").AtLeast(0),
    Int32("timeoutSeconds").AtLeast(0).Default("1"),
    Int32("periodSeconds").AtLeast(0).Default("10"),
    Int32("successThreshold").AtLeast(0).Default("1"),
    Int32("failureThreshold").AtLeast(0).Default("3"),
    Int64("terminationGracePeriodSeconds").KeepsZero().AtLeast(1),
};
inline constexpr Field kHook[] = {
    Object("exec", kExec),
    Object("httpGet", kHttpGet),
    Object("tcpSocket", kTcpSocket),
    Object("sleep", kSleep),
};
inline constexpr Field kLifecycle[] = {Object("postStart", kHook), Object("preStop", kHook), Str("stopSignal")};

constexpr Field UnixId(std::string_view name) { return Int64(name).KeepsZero().Within(0, INT32_MAX); }

inline constexpr Field kCapabilities[] = {Str("add").List(), Str("drop").List()};
inline constexpr Field kSeLinux[] = {Str("user"), Str("role"), Str("type"), Str("level")};
inline constexpr Field kWindowsOptions[] = {
    Str("gmsaCredentialSpecName", kDnsSubdomain).KeepsZero(),
    Str("gmsaCredentialSpec"),
    Str("runAsUserName"),
    Bool("hostProcess").KeepsZero(),
};
inline constexpr Field kProfileType = Str("type").Required().OneOf("RuntimeDefault Unconfined Localhost");
inline constexpr Field kSeccomp[] = {kProfileType, Str("localhostProfile", kRelativePath).KeepsZero()};
inline constexpr Field kAppArmor[] = {kProfileType, Str("localhostProfile", kUnpadded).KeepsZero()};
inline constexpr Field kContainerSecurity[] = {
    Object("capabilities", kCapabilities),
    Bool("privileged").KeepsZero(),
    Object("seLinuxOptions", kSeLinux),
    Object("windowsOptions", kWindowsOptions).Carried(),
    UnixId("runAsUser"),
    UnixId("runAsGroup"),
    Bool("runAsNonRoot").KeepsZero(),
    Bool("readOnlyRootFilesystem").KeepsZero(),
    Bool("allowPrivilegeEscalation").KeepsZero(),
    Str("procMount").KeepsZero().OneOf("Default Unmasked"),
    Object("seccompProfile", kSeccomp),
    Object("appArmorProfile", kAppArmor),
};

inline constexpr Field kEphemeralContainer[] = {
    Str("name", kDnsLabel).Required(),
    Str("image", kUnpadded).Required(),
    Str("command").List(),
    Str("args").List(),
    Str("workingDir"),
    Object("ports", kPort).List(),
    Object("envFrom", kEnvFrom).List(),
    Object("env", kEnvVar).List(),
    Object("resources", kResources).Default(""),
    Object("resizePolicy", kResizePolicy).List(),
    Str("restartPolicy").KeepsZero().OneOf("Always OnFailure Never"),
    Object("restartPolicyRules", kRestartRule).List(),
    Object("volumeMounts", kVolumeMount).List(),
    Object("volumeDevices", kVolumeDevice).List().ClusterOnly(),
    Object("livenessProbe", kProbe),
    Object("readinessProbe", kProbe),
    Object("startupProbe", kProbe),
    Object("lifecycle", kLifecycle),
    Str("terminationMessagePath").Default("/dev/termination-log"),
    Str("terminationMessagePolicy").OneOf("File FallbackToLogsOnError").Default("File"),
    Str("imagePullPolicy").OneOf("Always IfNotPresent Never"),
    Object("securityContext", kContainerSecurity),
    Bool("stdin"),
    Bool("stdinOnce"),
    Bool("tty"),
    Str("targetContainerName"),
};
// All but targetContainerName.
inline constexpr Fields kContainer = Fields(kEphemeralContainer).first(std::size(kEphemeralContainer) - 1);

}  // namespace podloop::schema
