# One image for every service. From the repository root: docker build -f deploy/Dockerfile .
FROM python:3.11-slim-bookworm AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/dimred \
    && /opt/dimred/bin/pip install --no-cache-dir --constraint constraints.txt ".[all]"

FROM python:3.11-slim-bookworm
RUN useradd --create-home --uid 1000 dimred
COPY --from=build /opt/dimred /opt/dimred
COPY deploy/prefect.yaml /opt/deploy/prefect.yaml
# Under /tmp, so that the image also runs as the user who owns the shared storage.
ENV PATH=/opt/dimred/bin:$PATH \
    HOME=/tmp \
    NUMBA_CACHE_DIR=/tmp/numba \
    PREFECT_SERVER_UI_STATIC_DIRECTORY=/tmp/prefect-ui
USER 1000
WORKDIR /opt/deploy
CMD ["dimred", "--help"]
