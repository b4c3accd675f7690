# One machine, on its CPU. docs/running/deployment.md has the variables, and GPUs.
name: lookaway

x-defaults: &defaults
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  lookaway:
    <<: *defaults
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      target: cpu
    environment:
      LOOKAWAY_API_KEYS: ${LOOKAWAY_API_KEYS:?give keys, separated by commas},${METRICS_KEY:?give Prometheus a key}
      LOOKAWAY_REDIS_URL: redis://:${REDIS_PASSWORD:?give letters and digits}@redis:6379
      LOOKAWAY_FILES_DIR: /data/files
    env_file:
      - path: lookaway.env # The other settings, such as LOOKAWAY_MODEL.
        required: false
    ports:
      - ${LISTEN_ADDRESS:-127.0.0.1}:8000:8000
      - ${LISTEN_ADDRESS:-127.0.0.1}:8001:8001
    volumes:
      - data:/data
      - models:/models
      - kernels:/home/lookaway
    shm_size: 8gb
    stop_grace_period: 150s # Past --drain-seconds.
    depends_on:
      redis:
        condition: service_healthy

  redis:
    <<: *defaults
    image: redis:7.4-alpine
    user: redis
    entrypoint: [sh, /etc/redis.sh]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?give letters and digits}
      MEMORY_LIMIT_MIB: ${REDIS_MIB:-4096}
    mem_limit: ${REDIS_MIB:-4096}m
    volumes:
      - ./helm/lookaway/files/redis.sh:/etc/redis.sh:ro
      - redis:/data
    healthcheck:
      test: redis-cli ping | grep -q PONG
      interval: 5s
      start_period: 5m

  prometheus:
    <<: *defaults
    image: prom/prometheus:v3.5.0
    secrets: [metrics-key]
    volumes:
      - ./compose/prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./helm/lookaway/files/alerts.yaml:/etc/prometheus/alerts.yaml:ro
      - prometheus:/prometheus

  grafana:
    <<: *defaults
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?give the admin a password}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/lookaway.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    ports:
      - ${LISTEN_ADDRESS:-127.0.0.1}:3000:3000
    volumes:
      - ./compose/grafana-datasource.yaml:/etc/grafana/provisioning/datasources/lookaway.yaml:ro
      - ./compose/grafana-dashboards.yaml:/etc/grafana/provisioning/dashboards/lookaway.yaml:ro
      - ./helm/lookaway/files/dashboard.json:/etc/grafana/dashboards/lookaway.json:ro
      - grafana:/var/lib/grafana

secrets:
  metrics-key:
    environment: METRICS_KEY

volumes:
  data:
  models:
  kernels:
  redis:
  prometheus:
  grafana:
