# A small site, as a chart renders it. test_apps.py fills in the words in capitals after an at sign.
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: shop, namespace: shop}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: nginx, namespace: shop}
data:
  # nginx looks the name up once, and is not allowed to hide a failure by trying again.
  default.conf: |
    server {
      listen 8080;
      location = /healthz { return 200; }
      location / { proxy_pass http://api.shop.svc.cluster.local/cgi-bin/; proxy_next_upstream off; }
    }
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: nginx, namespace: shop}
spec:
  selector: {matchLabels: {app: nginx}}
  template:
    metadata: {labels: {app: nginx}}
    spec:
      serviceAccountName: shop
      containers:
      - name: nginx
        image: e2e.test/nginx:1
        ports: [{name: http, containerPort: 8080}]
        readinessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 1, timeoutSeconds: 10}
        volumeMounts: [{name: conf, mountPath: /etc/nginx/conf.d}]
      volumes: [{name: conf, configMap: {name: nginx}}]
---
apiVersion: v1
kind: Service
metadata: {name: nginx, namespace: shop}
spec:
  type: LoadBalancer
  selector: {app: nginx}
  ports: [{port: 80, targetPort: http}]
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: shop, namespace: shop}
spec:
  defaultBackend: {service: {name: nginx, port: {number: 80}}}
---
apiVersion: v1
kind: Secret
metadata: {name: redis, namespace: shop}
stringData: {REDISCLI_AUTH: open-sesame}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: api, namespace: shop}
data:
  # Answers with the pod's version, this ConfigMap's version and the number of the order.
  order: |
    #!/bin/sh
    number=$(redis-cli -e -h redis-0.redis incr orders) || exit 1
    printf 'Content-Type: text/plain\r\n\r\n%s %s %s\n' "$VERSION" @VERSION "$number"
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api, namespace: shop}
spec:
  replicas: 2
  progressDeadlineSeconds: @DEADLINE
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec:
      containers:
      - name: api
        image: e2e.test/redis:1
        # On SIGTERM it refuses new connections at once, and finishes those that it has.
        command:
        - sh
        - -c
        - |
          @FAULT
          trap 'kill $!; while pidof httpd; do sleep 0.1; done; exit 0' TERM
          httpd -f -p 0.0.0.0:8000 -h /www & wait
        env: [{name: VERSION, value: "@VERSION"}]
        envFrom: [{secretRef: {name: redis}}]
        ports: [{name: http, containerPort: 8000}]
        readinessProbe: {httpGet: {port: http}, periodSeconds: 1, timeoutSeconds: 10}
        volumeMounts: [{name: code, mountPath: /www/cgi-bin}]
      volumes: [{name: code, configMap: {name: api, defaultMode: 0755}}]
---
apiVersion: v1
kind: Service
metadata: {name: api, namespace: shop}
spec:
  selector: {app: api}
  ports: [{port: 80, targetPort: http}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: redis, namespace: shop}
spec:
  serviceName: redis
  selector: {matchLabels: {app: redis}}
  template:
    metadata: {labels: {app: redis}}
    spec:
      securityContext: {runAsUser: 999, runAsGroup: 999, runAsNonRoot: true}
      containers:
      - name: redis
        image: e2e.test/redis:1
        command: [redis-server, --dir, /data, --appendonly, "yes", --requirepass, $(REDISCLI_AUTH)]
        envFrom: [{secretRef: {name: redis}}]
        readinessProbe: {exec: {command: [redis-cli, -e, ping]}, periodSeconds: 1, timeoutSeconds: 10}
        securityContext: {readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
        volumeMounts: [{name: data, mountPath: /data}]
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: redis, namespace: shop}
spec:
  clusterIP: None
  selector: {app: redis}
  ports: [{port: 6379}]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: migrate
  namespace: shop
  annotations: {helm.sh/hook: "post-install,pre-upgrade", helm.sh/hook-delete-policy: before-hook-creation}
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
      - name: migrate
        image: e2e.test/redis:1
        command: [redis-cli, -e, -h, redis, rpush, migrations, "@VERSION"]
        envFrom: [{secretRef: {name: redis}}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly, namespace: shop}
spec:
  schedule: "0 @NIGHT * * *"
  timeZone: Etc/UTC
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: Never
          containers:
          - name: job
            image: e2e.test/redis:1
            command: [redis-cli, -e, -h, redis, rpush, nights, "@VERSION"]
            envFrom: [{secretRef: {name: redis}}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: minutely, namespace: shop}
spec:
  schedule: "* * * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: OnFailure
          containers:
          - name: job
            image: e2e.test/redis:1
            command: [redis-cli, -e, -h, redis, incr, minutes]
            envFrom: [{secretRef: {name: redis}}]
