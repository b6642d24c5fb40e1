# A whole installation on one host; docs/operations.md has the steps. Secrets have no default.

x-service: &service
  image: dimred-dask
  pull_policy: never
  user: ${DIMRED_USER:-1000:1000}
  init: true
  restart: unless-stopped

x-storage: &storage
  type: bind
  source: ${DIMRED_STORAGE:?name the folder for data and results}
  # The same path inside and out, so that a study file means the same everywhere.
  target: ${DIMRED_STORAGE:?name the folder for data and results}

x-certificates: &certificates
  type: bind
  source: ${DIMRED_CERTIFICATES:?name the folder that make-certificates.sh wrote}
  target: /certificates
  read_only: true

x-private: &private
  DO_NOT_TRACK: "1"
  PREFECT_SERVER_ANALYTICS_ENABLED: "false"
  PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY: "false"
  PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS: "false"

x-prefect-client: &prefect-client
  PREFECT_API_URL: http://prefect-server:4200/api
  PREFECT_API_AUTH_STRING: ${DIMRED_AUTH_STRING:?set it to user:password}
  # The worker signs links to reports with this, and the server of reports checks them.
  DIMRED_LINK_KEY: ${DIMRED_AUTH_STRING:?set it to user:password}

x-dask: &dask
  DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION: "True"
  DASK_DISTRIBUTED__COMM__TLS__CA_FILE: /certificates/ca.pem
  DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT: /certificates/cert.pem
  DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__KEY: /certificates/key.pem
  DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT: /certificates/cert.pem
  DASK_DISTRIBUTED__COMM__TLS__WORKER__KEY: /certificates/key.pem
  DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT: /certificates/cert.pem
  DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY: /certificates/key.pem

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: prefect
      POSTGRES_PASSWORD: ${DIMRED_POSTGRES_PASSWORD:?set it to letters and digits}
    volumes: [database:/var/lib/postgresql/data]
    networks: [database]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, prefect]
      interval: 5s
      retries: 24

  prefect-server:
    <<: *service
    build: {context: .., dockerfile: deploy/Dockerfile}
    command: [prefect, server, start]
    environment:
      <<: *private
      PREFECT_SERVER_API_HOST: 0.0.0.0
      PREFECT_SERVER_API_PORT: "4200"
      PREFECT_SERVER_API_AUTH_STRING: ${DIMRED_AUTH_STRING:?set it to user:password}
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://prefect:${DIMRED_POSTGRES_PASSWORD:?set it to letters and digits}@postgres/prefect
      PREFECT_SERVER_API_MAX_PARAMETER_SIZE: "67108864"
      PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
      PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE: "100"
      PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL: "1"
    ports: ["127.0.0.1:4200:4200"]
    networks: [default, database]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import os, urllib.request as r; r.urlopen("http://127.0.0.1:%s/api/health" % os.environ["PREFECT_SERVER_API_PORT"])
      interval: 5s
      retries: 36

  prefect-worker:
    <<: *service
    command: [prefect, worker, start, --pool, dimred, --type, process]
    environment:
      <<: [*private, *prefect-client, *dask]
      PREFECT_UI_URL: http://127.0.0.1:4200
      DIMRED_REPORT_URL: http://127.0.0.1:4201
      DIMRED_STORAGE: ${DIMRED_STORAGE:?name the folder for data and results}
      DASK_SCHEDULER_ADDRESS: tls://dask-scheduler:8786
      DASK_DISTRIBUTED__DASHBOARD__LINK: https://127.0.0.1:8787/status
    volumes: [*storage, *certificates]
    depends_on:
      prefect-server: {condition: service_healthy}

  reports:
    <<: *service
    command: [python, -m, dimred_flows.reports, --host=0.0.0.0, --port=4201]
    environment:
      <<: [*private, *prefect-client]
    volumes:
      - <<: *storage
        read_only: true
    ports: ["127.0.0.1:4201:4201"]

  deployments:
    <<: *service
    command: [prefect, --no-prompt, deploy, --all]
    environment:
      <<: [*private, *prefect-client]
    # It fails until the worker has created the pool.
    restart: on-failure:10
    depends_on: [prefect-worker]

  dask-scheduler:
    <<: *service
    command:
      - dask
      - scheduler
      - --protocol=tls
      - --host=dask-scheduler
      - --port=8786
      - --dashboard-address=dask-scheduler:8787
      - --preload=dimred_dask.blocks.access
    environment:
      <<: [*private, *dask]
      DASK_DIMRED__DASHBOARD_PASSWORD: ${DIMRED_AUTH_STRING:?set it to user:password}
      DASK_DISTRIBUTED__SCHEDULER__DASHBOARD__TLS__CERT: /certificates/cert.pem
      DASK_DISTRIBUTED__SCHEDULER__DASHBOARD__TLS__KEY: /certificates/key.pem
    volumes: [*certificates]
    ports: ["127.0.0.1:8787:8787"]

  dask-worker:
    <<: *service
    command:
      - dask
      - worker
      - --nthreads=1
      - --memory-limit=${DIMRED_WORKER_MEMORY:-4GiB}
      # A worker's status pages ask for no certificate, so they stay inside its container.
      - --dashboard-address=127.0.0.1:0
      - --no-dashboard
    environment:
      <<: [*private, *dask]
      DASK_SCHEDULER_ADDRESS: tls://dask-scheduler:8786
      # Keep freed memory for the next NumPy temporary, and in one heap for all threads.
      MALLOC_ARENA_MAX: "1"
      MALLOC_TRIM_THRESHOLD_: "134217728"
      MALLOC_MMAP_THRESHOLD_: "33554432"
    volumes: [*storage, *certificates]
    deploy:
      replicas: ${DIMRED_WORKERS:-2}
    depends_on: [dask-scheduler]

networks:
  database:
    internal: true

volumes:
  database:
