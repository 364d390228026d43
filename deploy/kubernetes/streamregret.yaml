# Set the image and the job, then: kubectl apply -f deploy/kubernetes/streamregret.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: streamregret
data:
  job.toml: |
    source = "kafka://kafka:9092/sales"
    group = "streamregret"
    checkpoint = "kafka://kafka:9092/streamregret-state"
    listen = "0.0.0.0:9108"
    key = "shop"
    id = "request"
    served = "production"
    windows = [1000, "1h"]
    commit_timeout = 60

    # With a password, make the secret that the Deployment names, and add:
    # [kafka]
    # security_protocol = "SASL_SSL"
    # sasl_mechanism = "SCRAM-SHA-512"
    # sasl_plain_username = "streamregret"
    # sasl_plain_password = {env = "KAFKA_PASSWORD"}
---
# State lives in the checkpoint topic, so workers need no volumes and no stable names.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamregret
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: streamregret}
  template:
    metadata:
      labels: {app.kubernetes.io/name: streamregret}
    spec:
      # Longer than the job's commit_timeout, so that the last checkpoint is written.
      terminationGracePeriodSeconds: 90
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: streamregret:0.2.0
          args: [run, --config, /etc/streamregret/job.toml]
          env:
            - name: KAFKA_PASSWORD
              valueFrom:
                secretKeyRef: {name: streamregret-kafka, key: password, optional: true}
          ports:
            - {name: http, containerPort: 9108}
          # /healthz fails while the broker is away, which a restart would not mend. So it decides
          # readiness, and liveness asks only that the server answers.
          startupProbe:
            tcpSocket: {port: http}
            periodSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /metrics, port: http}
            periodSeconds: 60
            timeoutSeconds: 30
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {cpu: "1", memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: job, mountPath: /etc/streamregret, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: job
          configMap: {name: streamregret}
        - name: scratch
          emptyDir: {}
---
# Headless, so that its name resolves to every worker for Prometheus, the unhealthy ones too.
apiVersion: v1
kind: Service
metadata:
  name: streamregret
  labels: {app.kubernetes.io/name: streamregret}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: streamregret}
  ports:
    - {name: http, port: 9108, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: streamregret
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: streamregret}
---
# A worker sees only its own partitions. This reads their checkpoint, and serves the total.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: streamregret-follower
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/name: streamregret-follower}
  template:
    metadata:
      labels: {app.kubernetes.io/name: streamregret-follower}
    spec:
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: follower
          image: streamregret:0.2.0
          args:
            - report
            - kafka://kafka:9092/streamregret-state
            - --config=/etc/streamregret/job.toml
            - --listen=0.0.0.0:9108
          env:
            - name: KAFKA_PASSWORD
              valueFrom:
                secretKeyRef: {name: streamregret-kafka, key: password, optional: true}
          ports:
            - {name: http, containerPort: 9108}
          startupProbe:
            tcpSocket: {port: http}
            periodSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /metrics, port: http}
            periodSeconds: 60
            timeoutSeconds: 30
          # It holds the streams of all the workers.
          resources:
            requests: {cpu: 250m, memory: 1Gi}
            limits: {cpu: "1", memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: job, mountPath: /etc/streamregret, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: job
          configMap: {name: streamregret}
        - name: scratch
          emptyDir: {}
---
# Scrape it under the same `job` label as the workers.
apiVersion: v1
kind: Service
metadata:
  name: streamregret-follower
  labels: {app.kubernetes.io/name: streamregret-follower}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: streamregret-follower}
  ports:
    - {name: http, port: 9108, targetPort: http}
