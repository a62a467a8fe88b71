# An app with every kind that podloop reads. Tests pin its hashes, so do not change it.
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: shop, namespace: shop}
imagePullSecrets: [{name: registry}]
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: vital}
value: 1000
---
apiVersion: v1
kind: Secret
metadata: {name: registry, namespace: shop}
type: kubernetes.io/dockerconfigjson
stringData: {.dockerconfigjson: "{}"}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: conf, namespace: shop}
data: {MODE: live}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: uploads, namespace: shop}
spec: {accessModes: [ReadWriteOnce], storageClassName: fast, resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec:
  type: LoadBalancer
  selector: {app: web}
  sessionAffinity: ClientIP
  loadBalancerSourceRanges: [" 10.0.0.0/8"]
  ports:
    - {name: http, port: 80, targetPort: http, nodePort: 30080}
    - {name: dns, port: 53, protocol: UDP, nodePort: null}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop, labels: {helm.sh/chart: shop-1.0.0}}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}, annotations: {podloop.io/devices: /dev/ttyUSB0}}
    spec:
      serviceAccountName: shop
      priorityClassName: vital
      containers:
        - name: app
          image: web:1
          ports: [{name: http, containerPort: 8080}]
          envFrom: [{configMapRef: {name: conf}}]
          volumeMounts: [{name: uploads, mountPath: /uploads}, {name: scratch, mountPath: /scratch}]
      volumes:
        - {name: uploads, persistentVolumeClaim: {claimName: uploads}}
        - name: scratch
          ephemeral:
            volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop}
spec:
  serviceName: dbs
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: app, image: "db:1", volumeMounts: [{name: data, mountPath: /data}]}]
      volumes: [{name: data, emptyDir: {}}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 2Gi}}}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: logs, namespace: shop}
spec:
  selector: {matchExpressions: [{key: app, operator: In, values: [logs]}]}
  template:
    metadata: {labels: {app: logs}}
    spec: {containers: [{name: app, image: "logs:1"}]}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  namespace: shop
  annotations: {helm.sh/hook: "pre-install, pre-upgrade", helm.sh/hook-weight: "-5"}
spec:
  completions: 3
  completionMode: Indexed
  ttlSecondsAfterFinished: 60
  podFailurePolicy:
    rules:
      - {action: FailJob, onExitCodes: {containerName: app, operator: NotIn, values: [1, 2]}}
      - {action: Ignore, onPodConditions: [{type: DisruptionTarget}]}
  template:
    metadata: {name: Any_Name, labels: {helm.sh/chart: shop-1.0.0}}
    spec: {restartPolicy: Never, serviceAccountName: shop, containers: [{name: app, image: "migrate:1"}]}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly, namespace: shop}
spec:
  schedule: 30 2 * * *
  timeZone: Europe/Berlin
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        spec: {restartPolicy: OnFailure, containers: [{name: app, image: "nightly:1"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: once, namespace: shop}
spec: {restartPolicy: Never, containers: [{name: app, image: "once:1"}]}
