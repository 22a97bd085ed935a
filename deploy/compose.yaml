# Prefect, PostgreSQL, the worker and the review page on one host. docs/operating.md has the steps.
name: curator-batch

x-unprivileged: &unprivileged
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-image: &image
  <<: *unprivileged
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  init: true

# The password goes into URLs, so use letters and digits only.
x-settings: &settings
  CURATOR_CONFIG: /etc/curator.toml
  CURATOR_REVIEW_URL: postgresql://curator:${POSTGRES_PASSWORD:?set it in deploy/.env}@postgres/curator

x-settings-file: &settings-file
  type: bind
  source: ./curator.toml
  target: /etc/curator.toml
  read_only: true

services:
  postgres:
    <<: *unprivileged
    image: postgres:17
    user: postgres
    environment:
      POSTGRES_USER: curator
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in deploy/.env}
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./prefect-database.sql:/docker-entrypoint-initdb.d/prefect-database.sql:ro
    healthcheck:
      # Over TCP, which the server that sets up the databases does not offer.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, curator]
      interval: 5s
      retries: 20

  prefect:
    <<: *image
    command: [prefect, server, start, --host, 0.0.0.0, --port, "4200"]
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://curator:${POSTGRES_PASSWORD:?set it in deploy/.env}@postgres/prefect
      PREFECT_SERVER_API_AUTH_STRING: curator:${PREFECT_PASSWORD:?set it in deploy/.env}
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /home/curator/ui
    ports: ["127.0.0.1:4200:4200"]
    depends_on:
      postgres: { condition: service_healthy }
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:4200/api/health')"]
      interval: 10s
      retries: 30

  worker:
    <<: *image
    command: [curator, service]
    environment:
      <<: *settings
      PREFECT_API_URL: http://prefect:4200/api
      PREFECT_API_AUTH_STRING: curator:${PREFECT_PASSWORD:?set it in deploy/.env}
      CURATOR_MODEL__API_KEY: ${CURATOR_MODEL__API_KEY:-}
      CURATOR_SCHEDULE__WEBHOOK_URL: ${CURATOR_SCHEDULE__WEBHOOK_URL:-}
    volumes:
      - home:/var/lib/curator
      - *settings-file
      - ${LOGS:?set it in deploy/.env to the directory of your logs}:/logs:ro
    stop_grace_period: 30s
    depends_on:
      prefect: { condition: service_healthy }

  page:
    <<: *image
    command: [curator, serve]
    environment:
      <<: *settings
      CURATOR_WEB__HOST: 0.0.0.0
    volumes:
      - home:/var/lib/curator
      - *settings-file
    ports: ["127.0.0.1:8377:8377"]
    depends_on:
      postgres: { condition: service_healthy }

volumes:
  home:
  postgres:
