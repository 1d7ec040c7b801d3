# Build from the checkout's root: docker build -f deploy/Dockerfile -t tfidf-indexer .
FROM python:3.11-slim-bookworm AS build
COPY . /source
RUN python -m venv /opt/indexer && /opt/indexer/bin/pip install --no-cache-dir "/source[registry]"

FROM python:3.11-slim-bookworm
COPY --from=build /opt/indexer /opt/indexer
RUN useradd --system --uid 10001 --home-dir /var/lib/indexer --create-home indexer
ENV PATH="/opt/indexer/bin:$PATH" \
    NUMBA_CACHE_DIR=/var/lib/indexer/kernels \
    INDEXER_CACHE=/var/lib/indexer/cache \
    INDEXER_DATA=/var/lib/indexer/data \
    INDEXER_LOG_FORMAT=json
USER 10001
WORKDIR /var/lib/indexer

# numba keys its cache by CPU model. Kernels for the architecture's baseline load on whichever host runs the image.
ENV NUMBA_CPU_NAME=generic
RUN ["python", "-c", "from indexer.native.jit import load_kernels; load_kernels()"]

EXPOSE 8080
ENTRYPOINT ["indexer"]
CMD ["serve", "--host", "0.0.0.0"]
