# A job. It runs once when this file appears, and again whenever podloop-nightly.timer fires.
apiVersion: v1
kind: Pod
metadata:
  name: nightly
spec:
  restartPolicy: Never
  containers:
  - name: job
    image: busybox:1.36
    command: [sh, -c, "date | tee -a /reports/runs"]
    volumeMounts:
    - {name: reports, mountPath: /reports}
  volumes:
  - name: reports
    hostPath: {path: /var/lib/nightly, type: DirectoryOrCreate}
