# A job that runs each minute and keeps its results in a claim. For every night, write "0 3 * * *".
#   podloopctl apply report -f THIS-FOLDER
# Then try `podloopctl apps report`, `podloopctl logs -l app=report` and `podloopctl volumes`.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: reports
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 10Mi}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: report
spec:
  schedule: "* * * * *"
  timeZone: Europe/Berlin
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        metadata:
          labels: {app: report}
        spec:
          restartPolicy: OnFailure
          securityContext: {runAsUser: 1000, runAsNonRoot: true}
          containers:
          - name: job
            image: busybox:1.36
            command: [sh, -c, "date | tee -a /reports/runs"]
            volumeMounts:
            - {name: reports, mountPath: /reports}
          volumes:
          - name: reports
            persistentVolumeClaim: {claimName: reports}
