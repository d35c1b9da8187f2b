# One container on SQLite:  docker compose up --build --wait
# Its key, made inside:     docker compose exec betahat cat /data/api_key
# The cluster profile is described in docs/docker.md.
name: betahat

x-image: &image
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-server: &server
  <<: *image
  # Requests, then jobs, each get BETAHAT_DRAIN_SECONDS to finish.
  stop_grace_period: 1m

x-keys: &keys
  BETAHAT_API_KEY: ${BETAHAT_API_KEY:-}
  BETAHAT_READ_KEY: ${BETAHAT_READ_KEY:-}

x-replica: &replica
  <<: *server
  profiles: [cluster]
  environment:
    <<: *keys
    BETAHAT_DATABASE_URL: postgresql://betahat@postgres/betahat
    BETAHAT_DASK_SCHEDULER: tcp://scheduler:8786
    PGPASSWORD: ${POSTGRES_PASSWORD:-}
  volumes: ["cluster-data:/data"]
  networks: [default, private]
  depends_on:
    postgres: { condition: service_healthy }
    worker: { condition: service_started }

x-dask: &dask
  <<: *image
  profiles: [cluster]
  networks: [private]
  # The image's check is for the API.
  healthcheck: { disable: true }

services:
  betahat:
    <<: *server
    environment: *keys
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["data:/data"]

  replica-1:
    <<: *replica
    ports: ["127.0.0.1:8001:8000"]

  replica-2:
    <<: *replica
    ports: ["127.0.0.1:8002:8000"]

  postgres:
    image: postgres:17
    profiles: [cluster]
    restart: unless-stopped
    environment:
      POSTGRES_USER: betahat
      # PostgreSQL refuses to start without one. Requiring it here would stop the single container too.
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-}
    volumes: ["database:/var/lib/postgresql/data"]
    networks: [private]
    healthcheck:
      # Over TCP, as the server that sets up a new database answers on its socket and then stops.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, betahat]
      interval: 2s
      retries: 30

  scheduler:
    <<: *dask
    command: dask scheduler --port 8786 --no-dashboard --dashboard-address 127.0.0.1:0

  worker:
    <<: *dask
    command: dask worker tcp://scheduler:8786 --nthreads 1 --no-dashboard --dashboard-address 127.0.0.1:0
    # Workers read the rows under the path at which the replicas stored them.
    volumes: ["cluster-data:/data:ro"]
    depends_on: [scheduler]
    deploy: { replicas: 2 }

networks:
  private: { internal: true }

volumes:
  data:
  cluster-data:
  database:
