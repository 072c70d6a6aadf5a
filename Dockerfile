# docs/operations.md says how to run it.
FROM python:3.11-slim

# pip's usual torch for Linux brings gigabytes of CUDA. This argument can name an index with the CPU build.
ARG PIP_EXTRA_INDEX_URL
COPY pyproject.toml constraints.txt README.md /source/
COPY conf/base /source/conf/base
COPY conf/logging.yml /source/conf/
COPY src /source/src
RUN python -m pip install --no-cache-dir --constraint /source/constraints.txt /source
RUN python -m nextpick.serving.precompile

RUN install -d -o 10001 -g 10001 /data
USER 10001:10001
WORKDIR /data
ENV HOME=/nonexistent DO_NOT_TRACK=1
EXPOSE 8000
HEALTHCHECK --start-period=120s CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["nextpick"]
CMD ["serve", "06_models/piagnn", "--host", "0.0.0.0"]
