# Two nodes on Postgres and Redis, with Prometheus and Grafana. Ports are published on loopback only.
name: waypost

x-node: &node
  build:
    context: ../..
    dockerfile: conf/containers/Dockerfile
  environment:
    WAYPOST_PUBLIC_URL: http://127.0.0.1:8080
    WAYPOST_STORE__URL: postgres://waypost@postgres/waypost
    WAYPOST_REDIS__URL: redis://redis:6379
    WAYPOST_ADMIN_KEY: ${WAYPOST_ADMIN_KEY:?choose a long random key}
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password}
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_started }
  restart: unless-stopped
  # Longer than limits.drain_timeout, so that the clicks are saved.
  stop_grace_period: 30s
  read_only: true
  # Uploads wait here.
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  node-1:
    <<: *node
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:8081:8081"]

  node-2:
    <<: *node
    ports: ["127.0.0.1:8090:8080", "127.0.0.1:8091:8081"]

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: waypost
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password}
    healthcheck:
      # Over TCP, since the server that first fills the data folder answers on the socket too.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=waypost]
      interval: 2s
      retries: 30
    volumes: ["postgres:/var/lib/postgresql/data"]
    restart: unless-stopped

  redis:
    image: redis:7.4
    command: [redis-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]
    restart: unless-stopped

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../monitoring/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password}
    ports: ["127.0.0.1:3001:3000"]
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/waypost.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/waypost.yml:ro
      - ../monitoring/dashboard.json:/etc/grafana/dashboards/waypost.json:ro
      - grafana:/var/lib/grafana
    restart: unless-stopped

volumes:
  postgres:
  prometheus:
  grafana:
