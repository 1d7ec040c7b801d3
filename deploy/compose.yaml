# export INDEXER_TOKEN=$(openssl rand -hex 24); docker compose -f deploy/compose.yaml up --build
# Ports are published on loopback only. Redis and Kafka have no passwords here.
name: tfidf-indexer

x-indexer: &indexer
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  stop_grace_period: 30s
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    redis: {condition: service_healthy}
    kafka: {condition: service_healthy}

x-stores: &stores
  INDEXER_REDIS: redis://redis:6379
  INDEXER_KAFKA: kafka:19092

services:
  redis:
    image: redis:8
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --appendfsync, everysec, --save, "",
              --aof-load-truncated, "no",  # see "A torn append-only file" in docs/failures.md
              --maxmemory, "${REDIS_MAXMEMORY:-2gb}", --maxmemory-policy, noeviction]
    volumes: ["redis:/data"]
    healthcheck:
      test: [CMD-SHELL, "redis-cli -p 6379 ping | grep -q PONG"]
      interval: 5s
      start_period: 5m

  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: "1"
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://0.0.0.0:9092,INSIDE://0.0.0.0:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://localhost:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_NUM_PARTITIONS: "6"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: "1"
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: "1"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: "0"
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 10s
      timeout: 15s
      start_period: 2m

  consumer:
    <<: *indexer
    command: [consume, --topic, "${TOPIC:-documents}", --metrics-host, 0.0.0.0, --metrics-port, "9464"]
    environment: *stores

  server:
    <<: *indexer
    command: [serve, --host, 0.0.0.0, --port, "8080", --workers, "${WORKERS:-2}"]
    ports: ["127.0.0.1:8080:8080"]
    environment:
      <<: *stores
      INDEXER_TOKEN: ${INDEXER_TOKEN:?set it to a long random text}
      INDEXER_READ_TOKEN: ${INDEXER_READ_TOKEN:-}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/readyz', timeout=4)"]
      interval: 10s
      timeout: 5s
      start_period: 2m

volumes:
  redis:
  kafka:
