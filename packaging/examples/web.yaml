# A web server with probes. To see it turn unready:  podloopctl exec web -- rm /www/ready
apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  terminationGracePeriodSeconds: 5
  containers:
  - name: httpd
    image: busybox:1.36
    command:
    - sh
    - -c
    - |
      echo "Hello from $HOSTNAME" > /www/index.html
      touch /www/ready
      trap 'exit 0' TERM
      echo "serving on port 8080"
      httpd -f -p 8080 -h /www & wait
    ports:
    - {name: http, containerPort: 8080}
    readinessProbe:
      httpGet: {path: /ready, port: http}
      periodSeconds: 2
      failureThreshold: 1
    livenessProbe:
      tcpSocket: {port: http}
    resources:
      limits: {memory: 64Mi}
    volumeMounts:
    - {name: www, mountPath: /www}
  volumes:
  - name: www
    emptyDir: {medium: Memory, sizeLimit: 1Mi}
