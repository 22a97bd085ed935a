# Build from the root of the repository: docker build -f deploy/Dockerfile .
FROM python:3.14-slim AS build
COPY . /source
RUN python -m venv /opt/curator && \
    /opt/curator/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[model,postgres,dask,s3]"

FROM python:3.14-slim
# A new named volume takes its owner and mode from the directory that it is mounted on.
RUN useradd --uid 10001 --create-home curator && install -d -o curator -g curator -m 700 /var/lib/curator
COPY --from=build /opt/curator /opt/curator
ENV PATH=/opt/curator/bin:$PATH \
    CURATOR_HOME=/var/lib/curator \
    DO_NOT_TRACK=1 \
    PREFECT_SERVER_ANALYTICS_ENABLED=false
USER 10001
WORKDIR /home/curator
CMD ["curator", "service"]
