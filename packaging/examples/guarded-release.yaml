# Once this is Ready, an edit that is not Ready in 30 s is rolled back. To see that, change httpd's port to 9090
# and follow `podloopctl pods -w`; then `podloopctl why till` and `podloopctl history till`.
apiVersion: v1
kind: Pod
metadata:
  name: till
  annotations:
    podloop.io/revert-after: 30s
spec:
  containers:
  - name: app
    image: busybox:1.36
    command: [sh, -c, "trap 'exit 0' TERM; httpd -f -p 8080 -h /tmp & wait"]
    readinessProbe:
      tcpSocket: {port: 8080}
      periodSeconds: 2
