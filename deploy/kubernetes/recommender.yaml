# A recommender: any number of replicas that decide, and one trainer. Create the log's topic, set the
# image and the job, then:
#   kubectl create secret generic recommender-token --from-literal=token="$(openssl rand -hex 32)"
#   kubectl apply -f deploy/kubernetes/recommender.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: recommender
data:
  job.toml: |
    # The replicas append to the `log`, which is the trainer's `source`, and follow its `checkpoint`.
    source = "kafka://kafka:9092/decisions"
    log = "kafka://kafka:9092/decisions"
    checkpoint = "kafka://kafka:9092/recommender-state"
    learner = "contextual-bandit"
    windows = [1000, "1h"]
    commit_timeout = 60

    # A decision with no click after this long earned 0.
    [join]
    window = "10m"
    default = 0

    # With a password, make the secret streamregret-kafka, and add:
    # [kafka]
    # security_protocol = "SASL_SSL"
    # sasl_mechanism = "SCRAM-SHA-512"
    # sasl_plain_username = "streamregret"
    # sasl_plain_password = {env = "KAFKA_PASSWORD"}
---
# Replicas keep nothing, and a reward may go to any of them. Scale them freely.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: recommender
spec:
  replicas: 3
  # A new replica cannot start while the broker is away, so an old one stays until it has.
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {app.kubernetes.io/name: recommender}
  template:
    metadata:
      labels: {app.kubernetes.io/name: recommender}
    spec:
      # For the preStop pause, the requests in hand, and then the backlog.
      terminationGracePeriodSeconds: 30
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: replica
          image: streamregret:0.2.0
          args: [serve, --config, /etc/streamregret/job.toml, --listen, "0.0.0.0:8080"]
          env:
            - name: KAFKA_PASSWORD
              valueFrom:
                secretKeyRef: {name: streamregret-kafka, key: password, optional: true}
            - name: STREAMREGRET_TOKEN
              valueFrom:
                secretKeyRef: {name: recommender-token, key: token}
          ports:
            - {name: http, containerPort: 8080}
          # The port opens once the latest snapshot is loaded. From then on /healthz is 200 for as
          # long as it can decide, even while the broker or the trainer is away.
          startupProbe:
            tcpSocket: {port: http}
            periodSeconds: 5
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 30
            timeoutSeconds: 30
          # Go on answering until the Service has stopped sending requests here.
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]}
          # No limit on the processor, since throttling would delay decisions.
          resources:
            requests: {cpu: "1", memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: job, mountPath: /etc/streamregret, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: job
          configMap: {name: recommender}
        - name: scratch
          emptyDir: {}
---
# Applications call http://recommender:8080/decide.
apiVersion: v1
kind: Service
metadata:
  name: recommender
  labels: {app.kubernetes.io/name: recommender}
spec:
  selector: {app.kubernetes.io/name: recommender}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
# Headless, so that its name resolves to every replica for Prometheus.
apiVersion: v1
kind: Service
metadata:
  name: recommender-replicas
  labels: {app.kubernetes.io/name: recommender-replicas}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: recommender}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: recommender
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app.kubernetes.io/name: recommender}
---
# There must be one trainer. A StatefulSet, unlike a Deployment, starts no new pod until the old one
# has gone. It needs no volume, since its state is in the checkpoint topic.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: recommender-trainer
spec:
  replicas: 1
  serviceName: recommender-trainer
  selector:
    matchLabels: {app.kubernetes.io/name: recommender-trainer}
  template:
    metadata:
      labels: {app.kubernetes.io/name: recommender-trainer}
    spec:
      # Longer than the job's commit_timeout, so that the last checkpoint is written.
      terminationGracePeriodSeconds: 90
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: trainer
          image: streamregret:0.2.0
          args: [run, --config, /etc/streamregret/job.toml, --listen, "0.0.0.0:9108"]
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
          # It holds every decision that waits for its reward.
          resources:
            requests: {cpu: "1", memory: 1Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: job, mountPath: /etc/streamregret, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: job
          configMap: {name: recommender}
        - name: scratch
          emptyDir: {}
---
# Scrape it under the same `job` label as the replicas.
apiVersion: v1
kind: Service
metadata:
  name: recommender-trainer
  labels: {app.kubernetes.io/name: recommender-trainer}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: recommender-trainer}
  ports:
    - {name: http, port: 9108, targetPort: http}
