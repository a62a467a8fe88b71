# The quick start's pod on the fake runtime, where nothing listens and every command succeeds.
# To make its probes fail, add the annotation  fakecri/behaviour: exec-code=1
apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  containers:
  - name: httpd
    image: busybox:1.36
    readinessProbe:
      exec: {command: [test, -e, /www/ready]}
      periodSeconds: 2
    livenessProbe:
      exec: {command: [pidof, httpd]}
