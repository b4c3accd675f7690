# From the root: docker build -f deploy/Dockerfile --target cuda|cpu -t lookaway:TAG .

FROM python:3.12-slim-bookworm AS base
FROM nvidia/cuda:13.0.1-devel-ubuntu22.04 AS toolkit


FROM base AS build
RUN pip install --no-cache-dir uv==0.14.1 && uv venv /opt/lookaway
ENV VIRTUAL_ENV=/opt/lookaway UV_COMPILE_BYTECODE=1 UV_LINK_MODE=copy
WORKDIR /src
COPY pyproject.toml requirements.lock ./
# As constraints, the lock file gives its versions without its development tools.
RUN --mount=type=cache,target=/root/.cache/uv \
    uv pip install --requirements pyproject.toml --constraints requirements.lock


FROM build AS wheel
COPY . .
RUN uv build --wheel --out-dir /dist


FROM base AS runtime
# SGLang compiles kernels as it starts. KubeRay's own probes call wget.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ numactl redis-server tini wget \
    && rm -r /var/lib/apt/lists/*
RUN useradd --uid 1000 --create-home lookaway \
    && install --directory --owner lookaway --group lookaway /data /models
COPY --from=build /opt/lookaway /opt/lookaway
# A layer of its own, so that a change to the source leaves the gigabytes above as they are.
RUN --mount=from=wheel,source=/dist,target=/dist \
    pip --python /opt/lookaway install --no-cache-dir --no-deps /dist/*.whl
ENV PATH=/opt/lookaway/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    HF_HOME=/models \
    LOOKAWAY_DATA_DIR=/data \
    RAY_USAGE_STATS_ENABLED=0
USER 1000:1000
WORKDIR /home/lookaway
EXPOSE 8000 8001
HEALTHCHECK --start-period=30m CMD ["wget", "-qO", "/dev/null", "http://127.0.0.1:8000/ready"]
ENTRYPOINT ["tini", "--", "lookaway"]
# Refuses to start without LOOKAWAY_API_KEYS.
CMD ["serve", "--host", "0.0.0.0"]


FROM runtime AS cuda
# flashinfer needs nvcc and the headers of the CUDA release that torch was built with.
COPY --from=toolkit /usr/local/cuda-13.0 /usr/local/cuda
# Some clusters mount the driver under /usr/local/nvidia.
ENV CUDA_HOME=/usr/local/cuda \
    PATH=$PATH:/usr/local/cuda/bin:/usr/local/nvidia/bin \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility


FROM runtime AS cpu
