# A whole system to try on one machine: docker compose -f deploy/compose.yaml up --build
# Only the recommender's requests need a token, so every port is published on loopback only.
name: streamregret

x-streamregret: &streamregret
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  cap_drop: [ALL]
  depends_on:
    topic:
      condition: service_completed_successfully

x-worker: &worker
  <<: *streamregret
  volumes: ["./job.toml:/etc/streamregret/job.toml:ro"]
  # Longer than the job's commit_timeout, so that the last checkpoint is written.
  stop_grace_period: 90s
  healthcheck: &healthcheck
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9108/healthz')"]
    interval: 15s
    start_period: 2m

x-follower: &follower
  <<: *streamregret
  healthcheck: *healthcheck

services:
  kafka:
    image: apache/kafka:3.9.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_RETENTION_HOURS: 24
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:9092", --list]
      interval: 15s
      timeout: 15s
      retries: 10

  topic: &topic
    image: apache/kafka:3.9.0
    entrypoint: [/opt/kafka/bin/kafka-topics.sh]
    command: --bootstrap-server kafka:9092 --create --if-not-exists --topic sales --partitions 4
    depends_on:
      kafka:
        condition: service_healthy

  log-topic:
    <<: *topic
    command: --bootstrap-server kafka:9092 --create --if-not-exists --topic decisions --partitions 4

  producer:
    <<: *streamregret
    init: true
    entrypoint: [sh, -c]
    command:
      - python /opt/streamregret/simulate.py | streamregret produce - kafka://kafka:9092/sales --key shop

  # Measures the production model against the others. Its page is at http://localhost:9108.
  monitor:
    <<: *worker
    command: >-
      run --config /etc/streamregret/job.toml --served production
      --group monitor --checkpoint kafka://kafka:9092/monitor-state
    ports: ["127.0.0.1:9108:9108"]

  # Blends them all. Add workers with `--scale blend=4`; `docker compose ps` has their ports.
  blend:
    <<: *worker
    command: >-
      run --config /etc/streamregret/job.toml
      --group blend --checkpoint kafka://kafka:9092/blend-state
    deploy:
      replicas: 2
    ports: ["127.0.0.1::9108"]

  # A worker sees only its own partitions. These read a job's checkpoint, and add them all up.
  monitor-follower:
    <<: *follower
    command: report kafka://kafka:9092/monitor-state --listen 0.0.0.0:9108
    ports: ["127.0.0.1:9109:9108"]

  blend-follower:
    <<: *follower
    command: report kafka://kafka:9092/blend-state --listen 0.0.0.0:9108
    ports: ["127.0.0.1:9110:9108"]

  # The recommender. This makes its token, once, in a volume that the replicas and the shop read.
  token:
    <<: *streamregret
    restart: "no"
    depends_on: []
    volumes: ["token:/var/lib/streamregret"]
    working_dir: /var/lib/streamregret
    entrypoint: [sh, -c]
    command:
      - test -s token || python -c "import secrets; print(secrets.token_hex())" > token

  # Learns from the log, and its checkpoints are the replicas' snapshots. There must be only one,
  # which its fixed port ensures. Its page, with the regret, is at http://localhost:9111.
  trainer:
    <<: *worker
    depends_on:
      log-topic:
        condition: service_completed_successfully
    volumes: ["./recommender.toml:/etc/streamregret/job.toml:ro"]
    command: run --config /etc/streamregret/job.toml --listen 0.0.0.0:9108
    ports: ["127.0.0.1:9111:9108"]

  # These decide. Add more with `--scale replica=5`; `docker compose ps` has their ports.
  replica:
    <<: *streamregret
    depends_on:
      log-topic:
        condition: service_completed_successfully
      token:
        condition: service_completed_successfully
    volumes:
      - ./recommender.toml:/etc/streamregret/job.toml:ro
      - token:/var/lib/streamregret:ro
    command: >-
      serve --config /etc/streamregret/job.toml --listen 0.0.0.0:8080
      --token-file /var/lib/streamregret/token
    # For the requests in hand, and then the backlog.
    stop_grace_period: 30s
    healthcheck:
      <<: *healthcheck
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/healthz')"]
    deploy:
      replicas: 3
    ports: ["127.0.0.1::8080"]

  # Simulated customers, whose tastes change every ten minutes.
  shop:
    <<: *streamregret
    init: true
    depends_on:
      replica:
        condition: service_healthy
    volumes: ["token:/var/lib/streamregret:ro"]
    entrypoint: [python, /opt/streamregret/shop.py]
    command: /var/lib/streamregret/token replica:8080

  prometheus:
    image: prom/prometheus:v2.53.0
    volumes: ["./prometheus:/etc/prometheus:ro"]
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:11.3.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/streamregret.json
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]
    depends_on: [prometheus]

volumes:
  token:
