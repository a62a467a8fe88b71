# The shop's back end. It answers with the ConfigMap's greeting and its own name.
apiVersion: v1
kind: ConfigMap
metadata:
  name: api
data:
  GREETING: Hello
  LISTEN: "0.0.0.0:8000"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  replicas: 2
  # A release that makes no progress for this long is reverted. The default is 600.
  progressDeadlineSeconds: 20
  selector:
    matchLabels: {app: api}
  template:
    metadata:
      labels: {app: api}
    spec:
      containers:
      - name: httpd
        image: busybox:1.36
        command:
        - sh
        - -c
        - |
          trap 'exit 0' TERM
          echo "$GREETING from $HOSTNAME" > /www/index.html
          echo "listening on $LISTEN"
          httpd -f -p "$LISTEN" -h /www & wait
        envFrom:
        - configMapRef: {name: api}
        ports:
        - {name: http, containerPort: 8000}
        readinessProbe:
          httpGet: {port: http}
          periodSeconds: 2
        resources:
          limits: {memory: 64Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: api
spec:
  selector: {app: api}
  ports:
  - {port: 80, targetPort: http}
