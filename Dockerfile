FROM python:3.13-slim AS build

WORKDIR /source
COPY pyproject.toml constraints.txt README.md ./
COPY app app
# The extras let one image be a server, a replica, a Dask scheduler or a Dask worker.
RUN python -m venv /opt/betahat \
    && /opt/betahat/bin/pip install --no-cache-dir --constraint constraints.txt ".[dask,onnx,postgres]"


FROM python:3.13-slim

RUN useradd --uid 10001 --create-home betahat \
    && install --directory --owner betahat --group betahat --mode 0700 /data
COPY --from=build /opt/betahat /opt/betahat

# numba passes over a cache that it cannot write to, so the kernels go in the user's home, not beside the code.
ENV PATH=/opt/betahat/bin:$PATH \
    NUMBA_CACHE_DIR=/home/betahat/kernels \
    BETAHAT_DATA_DIR=/data \
    BETAHAT_HOST=0.0.0.0 \
    BETAHAT_PORT=8000
USER 10001
WORKDIR /home/betahat
RUN betahat compile

VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import http.client, os; server = http.client.HTTPConnection('127.0.0.1', int(os.environ['BETAHAT_PORT'])); server.request('GET', '/readyz'); raise SystemExit(server.getresponse().status != 200)"]
CMD ["betahat", "serve"]
