# A ConfigMap and a Secret beside the pod that uses them. Keep such a file readable by root alone.
# Edit the greeting, and `podloopctl logs -f greeter` shows the new one with no restart.
apiVersion: v1
kind: ConfigMap
metadata:
  name: greeter
data:
  greeting: Good morning
---
apiVersion: v1
kind: Secret
metadata:
  name: greeter
stringData:
  token: change-me
---
apiVersion: v1
kind: Pod
metadata:
  name: greeter
spec:
  securityContext: {runAsUser: 1000, runAsNonRoot: true, fsGroup: 1000}
  containers:
  - name: app
    image: busybox:1.36
    command:
    - sh
    - -c
    - |
      trap 'exit 0' TERM
      while :; do
        echo "`cat /config/greeting`; the token has `wc -c < /secret/token` characters"
        sleep 5 & wait
      done
    readinessProbe:
      exec: {command: [test, -r, /secret/token]}
    volumeMounts:
    - {name: config, mountPath: /config}
    - {name: secret, mountPath: /secret/token, subPath: token}
  volumes:
  - name: config
    configMap: {name: greeter}
  - name: secret
    secret: {secretName: greeter, defaultMode: 0440}
