# From the top of the repository: docker build -f deploy/Dockerfile -t streamregret .
FROM python:3.11-slim

ENV PYTHONUNBUFFERED=1 NUMBA_CACHE_DIR=/var/cache/kernels OPENBLAS_NUM_THREADS=1

COPY pyproject.toml README.md LICENSE /src/
COPY streamregret /src/streamregret
COPY connectors /src/connectors
RUN pip install --no-cache-dir "/src[avro]" \
    && useradd --uid 10001 --no-create-home streamregret \
    && install -d -o streamregret /var/cache/kernels /var/lib/streamregret
COPY deploy/simulate.py deploy/shop.py deploy/warm.sh /opt/streamregret/

USER 10001
# Kernels are compiled for the processor that builds the image. On another model of processor a
# worker compiles them again as it starts.
RUN sh /opt/streamregret/warm.sh

# A run's page and metrics, and the service.
EXPOSE 9108 8080
ENTRYPOINT ["streamregret"]
CMD ["--help"]
