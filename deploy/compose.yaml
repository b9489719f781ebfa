# Redis, Prometheus and Grafana on one Linux machine. docs/farm.md has the steps.
# They share its network, so the same configuration files serve with and without containers.
name: evofarm

services:
  redis:
    image: redis:7
    command: [redis-server, /etc/redis/redis.conf, --dir, /data]
    network_mode: host
    restart: unless-stopped
    volumes:
      - ./redis:/etc/redis:ro
      - redis:/data

  prometheus:
    image: prom/prometheus:v3.5.0
    command:
      - --config.file=/etc/prometheus/prometheus.yml
      - --storage.tsdb.path=/prometheus
      - --web.listen-address=127.0.0.1:9090
    network_mode: host
    restart: unless-stopped
    volumes:
      - ./prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:11.6.0
    environment:
      GF_SERVER_HTTP_ADDR: 127.0.0.1
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for Grafana's admin}
    network_mode: host
    restart: unless-stopped
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana

volumes:
  redis:
  prometheus:
  grafana:
