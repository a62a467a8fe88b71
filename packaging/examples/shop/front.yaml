# The shop's front end, on the machine's port 8080. It passes each request to the Service api, by name.
#   podloopctl apply shop -f THIS-FOLDER
apiVersion: v1
kind: ConfigMap
metadata:
  name: front
data:
  index.cgi: |
    #!/bin/sh
    printf 'Content-Type: text/plain\r\n\r\n'
    wget -qO- http://api/ 2>&1
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: front
spec:
  selector:
    matchLabels: {app: front}
  template:
    metadata:
      labels: {app: front}
    spec:
      containers:
      - name: httpd
        image: busybox:1.36
        command:
        - sh
        - -c
        - |
          trap 'exit 0' TERM
          httpd -f -p 0.0.0.0:8000 -h /site & wait
        ports:
        - {name: http, containerPort: 8000}
        readinessProbe:
          tcpSocket: {port: http}
          periodSeconds: 2
        resources:
          limits: {memory: 64Mi}
        volumeMounts:
        - {name: code, mountPath: /site/cgi-bin}
      volumes:
      - name: code
        configMap: {name: front, defaultMode: 0755}
---
apiVersion: v1
kind: Service
metadata:
  name: front
spec:
  type: LoadBalancer
  selector: {app: front}
  ports:
  - {port: 8080, targetPort: http}
