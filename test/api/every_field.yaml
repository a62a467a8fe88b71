# A valid pod with a value other than the default in the fields that podloop acts on.
apiVersion: v1
kind: Pod
metadata:
  name: web
  namespace: shop
  labels: {tier: front}
  finalizers: [example.com/keep]
  annotations:
    container.apparmor.security.beta.kubernetes.io/app: localhost/web
    kubectl.kubernetes.io/last-applied-configuration: hunter2
    podloop.io/max-restart-backoff: 20s
    podloop.io/revert-after: 1m
    podloop.io/restart-on-config-change: "true"
    podloop.io/devices: /dev/ttyS1, /dev/ttyS0
spec:
  restartPolicy: OnFailure
  terminationGracePeriodSeconds: 5
  activeDeadlineSeconds: 600
  hostname: till
  subdomain: floor
  shareProcessNamespace: true
  hostAliases: [{ip: 10.0.0.9, hostnames: [db]}]
  dnsPolicy: None
  dnsConfig: {nameservers: [10.0.0.1], searches: [example.com], options: [{name: ndots, value: "2"}, {name: edns0}]}
  nodeSelector: {disk: ssd}
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {}, matchLabelKeys: [tier]}]
  tolerations: [{key: edge, operator: Exists}]
  imagePullSecrets: [{name: registry}]
  overhead: {cpu: 10m}
  securityContext:
    runAsUser: 1000
    fsGroup: 0
    supplementalGroups: [20]
    seccompProfile: {type: RuntimeDefault}
    sysctls: [{name: net.ipv4.tcp_syncookies, value: "1"}]
  initContainers:
  - {name: proxy, image: proxy, restartPolicy: Always, resources: {limits: {cpu: 100m, memory: 16Mi}}}
  - {name: migrate, image: "web:2", resources: {limits: {cpu: 2}}}
  containers:
  - name: app
    image: web:2
    command: [serve]
    args: [--fast]
    ports: [{name: http, containerPort: 80, hostPort: 8080}, {containerPort: 53, protocol: UDP}]
    envFrom: [{prefix: A_, configMapRef: {name: settings, optional: true}}]
    env:
    - {name: PASSWORD, value: hunter2}
    - {name: IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
    - {name: CPUS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
    - {name: TOKEN, valueFrom: {secretKeyRef: {name: login, key: token}}}
    resources: {limits: {cpu: 0.5, memory: 1Gi}, requests: {memory: 0.5Gi}}
    volumeMounts: [{name: data, mountPath: /data, readOnly: true, subPath: web, mountPropagation: HostToContainer}]
    livenessProbe:
      httpGet: {port: http, scheme: HTTPS, httpHeaders: [{name: Authorization, value: hunter2}]}
      periodSeconds: 2
    readinessProbe: {grpc: {port: 9000}}
    startupProbe: {tcpSocket: {port: 80}, failureThreshold: 30}
    lifecycle: {postStart: {exec: {command: [warm]}}, preStop: {sleep: {seconds: 2}}}
    terminationMessagePolicy: FallbackToLogsOnError
    securityContext: {capabilities: {drop: [ALL]}, allowPrivilegeEscalation: false}
  volumes:
  - {name: data, hostPath: {path: /srv, type: Directory}}
  - {name: scratch}
  - {name: login, secret: {secretName: login, defaultMode: 0400}}
  - name: all
    projected:
      sources:
      - configMap: {name: settings, items: [{key: colour, path: c, mode: 0}]}
      - downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}
