FROM python:3.11-slim AS build
RUN python -m venv /opt/remembot
ENV PATH=/opt/remembot/bin:$PATH
WORKDIR /src
COPY requirements/run.txt requirements/run.txt
RUN pip install --no-cache-dir --require-hashes --no-deps -r requirements/run.txt
COPY . .
RUN pip install --no-cache-dir --no-deps --no-build-isolation .

FROM python:3.11-slim
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /data --shell /usr/sbin/nologin remembot \
    && install -d -o remembot -g remembot -m 700 /data
COPY --from=build /opt/remembot /opt/remembot
# SQLite rebuilds the whole database in a temporary file after an erasure, which a small /tmp cannot hold.
ENV PATH=/opt/remembot/bin:$PATH \
    SQLITE_TMPDIR=/data \
    REMEMBOT_DATA_DIR=/data \
    REMEMBOT_HEALTH_PORT=8081
USER 10001:10001
WORKDIR /data
VOLUME /data
HEALTHCHECK --interval=30s --timeout=10s --start-period=30s \
    CMD ["python", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['REMEMBOT_HEALTH_PORT'])); c.request('GET', '/health'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["remembot"]
