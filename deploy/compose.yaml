# From the checkout, with your settings in .env:  docker compose -f deploy/compose.yaml up -d --build
name: remembot

services:
  remembot:
    build: ..
    env_file: ../.env
    environment:
      # These outrank .env, whose values may be meant for a run outside the container.
      REMEMBOT_DATA_DIR: /data
      REMEMBOT_HEALTH_PORT: "8081"
      REMEMBOT_WEBHOOK_HOST: 0.0.0.0
    # For a webhook, behind a reverse proxy on this machine:
    # ports:
    #   - 127.0.0.1:8080:8080
    volumes:
      - data:/data
      - /var/backups/remembot:/backups
    restart: unless-stopped
    stop_grace_period: 20s
    init: true
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
    logging:
      driver: local

volumes:
  data:
