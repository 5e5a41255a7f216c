# A Dask scheduler and workers on one host. SCANS holds the scans, the model and the output.
#   export SCANS=/path/to/study OWNER=$(id -u):$(id -g)
#   docker compose -f docker/compose.yaml --profile gpu up -d      (or --profile cpu)
#   docker compose -f docker/compose.yaml run --rm client \
#       score manifest.csv --model model.ovgpu --out scores --scheduler tls://scheduler:8786
name: ovgpu

x-member: &member
  image: ovgpu:cpu
  build: &build {context: .., dockerfile: docker/Dockerfile, target: cpu}
  user: ${OWNER:-1000:1000}
  init: true
  volumes: ["keys:/keys:ro", "${SCANS:?set SCANS to the folder of the study}:/data:ro"]
  depends_on:
    keys: {condition: service_completed_successfully}
  # Any user of the host can reach a container's address, so every connection needs the key.
  environment:
    DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION: "True"
    DASK_DISTRIBUTED__COMM__TLS__CA_FILE: /keys/dask.pem
    DASK_DISTRIBUTED__COMM__TLS__SCHEDULER__CERT: /keys/dask.pem
    DASK_DISTRIBUTED__COMM__TLS__WORKER__CERT: /keys/dask.pem
    DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT: /keys/dask.pem
    DASK_DISTRIBUTED__SCHEDULER__HTTP__ROUTES: "[]"

services:
  keys:
    <<: *member
    volumes: ["keys:/keys"]
    depends_on: {}
    entrypoint: [sh, -c]
    command:
      - >-
        umask 077; [ -s /keys/dask.pem ] || openssl req -x509 -newkey rsa:3072 -noenc -days 3650
        -subj /CN=ovgpu -keyout - -out - > /keys/dask.pem

  scheduler:
    <<: *member
    entrypoint: >-
      dask scheduler --protocol tls --no-dashboard --dashboard-address 127.0.0.1:0
      --preload ovgpu.batch.workers.preload
    restart: unless-stopped

  cpu-worker:
    <<: *member
    profiles: [cpu]
    entrypoint: python -P -m ovgpu.batch.workers.node tls://scheduler:8786 --device cpu
    restart: unless-stopped

  gpu-worker:
    <<: *member
    profiles: [gpu]
    image: ovgpu:cuda
    build: {<<: *build, target: cuda}
    entrypoint: python -P -m ovgpu.batch.workers.node tls://scheduler:8786 --device gpu
    restart: unless-stopped
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: all, capabilities: [gpu]}]

  client:
    <<: *member
    profiles: [client]
    volumes: ["keys:/keys:ro", "${SCANS}:/data"]

volumes:
  keys: {}

networks:
  default: {internal: true}
