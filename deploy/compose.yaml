# A gateway, workers, NATS and PostgreSQL on one machine. docs/hosting.md says how to write the .env beside this file.
name: emotone

x-emotone: &emotone
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  # The replies in flight have limits.deadline_seconds, and 15 more to be sent.
  stop_grace_period: 140s

x-queue: &queue
  EMOTONE_MODEL__REMOTE: nats://nats:4222
  EMOTONE_NATS__AUTH_TOKEN: ${NATS_TOKEN:?write deploy/.env first}
  EMOTONE_NATS__KEY: ${QUEUE_KEY:?write deploy/.env first}

x-worker: &worker
  <<: *emotone
  command: [worker]
  # A worker gets neither the store's key nor a platform's token.
  environment:
    <<: *queue
    EMOTONE_MODEL__NAME: ${MODEL:-}
  volumes: ["models:/data"]
  depends_on:
    nats: {condition: service_healthy}

services:
  gateway:
    <<: *emotone
    environment:
      <<: *queue
      EMOTONE_DISCORD_TOKEN: ${DISCORD_TOKEN:-}
      EMOTONE_TELEGRAM_TOKEN: ${TELEGRAM_TOKEN:-}
      EMOTONE_STORE__URL: postgresql://emotone:${POSTGRES_PASSWORD:?write deploy/.env first}@postgres/emotone
      EMOTONE_STORE__KEY: ${STORE_KEY:?write deploy/.env first}
    depends_on:
      nats: {condition: service_healthy}
      postgres: {condition: service_healthy}

  worker: *worker

  gpu-worker:
    <<: *worker
    profiles: [cuda]
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args: {EXTRAS: "cluster,cuda"}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]

  nats:
    image: nats:2.10-alpine
    user: nobody
    command: [--jetstream, --store_dir, /tmp, --http_port, "8222", --auth, "${NATS_TOKEN:?write deploy/.env first}"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8222/healthz"]
      interval: 5s

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: emotone
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?write deploy/.env first}
    volumes: ["database:/var/lib/postgresql/data"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, emotone]
      interval: 5s

volumes:
  models:
  database:
