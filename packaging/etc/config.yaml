# Files called *.conf in /etc/podloop/config.d are applied over this one. After a change: systemctl restart podloop
# Every field is described in /usr/share/doc/podloop/configuration.md.
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
staticPodPath: /etc/kubernetes/manifests
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock

# This must match the runtime. Debian's containerd uses cgroupfs unless its SystemdCgroup option is true.
cgroupDriver: cgroupfs

# Debian sets up swap by default.
failSwapOn: false

# To stop pods in order when the machine shuts down:
# shutdownGracePeriod: 30s
# shutdownGracePeriodCriticalPods: 10s
