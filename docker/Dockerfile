# From the repository's root:
#   docker build -f docker/Dockerfile --target cpu  -t ovgpu:cpu  .
#   docker build -f docker/Dockerfile --target cuda -t ovgpu:cuda .   [--build-arg CUDA=cuda12]
FROM python:3.11-slim-bookworm AS base
RUN useradd --uid 1000 --no-create-home ovgpu && install -d -m 1777 /data /keys
# Compiled kernels are cached under HOME, which must be writable for any `--user`.
ENV PATH=/opt/ovgpu/bin:$PATH HOME=/tmp
WORKDIR /data
COPY pyproject.toml constraints.txt README.md /src/
COPY docker/install /src/docker/
COPY workflows /src/workflows
COPY ovgpu /src/ovgpu
ENTRYPOINT ["ovgpu"]
CMD ["--help"]

FROM base AS cuda
ARG CUDA=cuda13
RUN /src/docker/install /opt/ovgpu "$CUDA"
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000

FROM base AS cpu
RUN /src/docker/install /opt/ovgpu
USER 1000
