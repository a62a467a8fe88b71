apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  hostname: box
  dnsConfig: {searches: [a.test]}
  securityContext:
    runAsUser: 999
    runAsGroup: 3000
    fsGroup: 2000
    sysctls: [{name: net.ipv4.tcp_syncookies, value: "1"}]
  initContainers:
  - name: seed
    image: e2e.test/busybox:1
    command: [mkdir, -p, /data/site]
    volumeMounts: [{name: data, mountPath: /data}]
  containers:
  - name: app
    image: e2e.test/busybox:1
    command: [sleep]
    args: [$(NAP)]
    workingDir: /tmp
    ports: [{containerPort: 80, hostPort: 8080}]
    env:
    - {name: NAP, value: "9999"}
    - {name: IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
    - {name: UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
    resources:
      limits: {cpu: 250m, memory: 64Mi}
    securityContext:
      runAsUser: 1000
      capabilities: {drop: [ALL]}
    volumeMounts:
    - {name: data, mountPath: /site, subPath: site}
    - {name: host, mountPath: /host, readOnly: true}
  volumes:
  - {name: data, emptyDir: {}}
  - {name: host, hostPath: {path: /usr/share/}}
