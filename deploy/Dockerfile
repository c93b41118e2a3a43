# From the repository's root:
#   docker build -f deploy/Dockerfile -t emotone .
#   docker build -f deploy/Dockerfile -t emotone:cuda --build-arg EXTRAS=cluster,cuda .
# The CUDA libraries come with the extra, so both have one base, and the host supplies only the driver.

# This one has a compiler, for platforms where a dependency has no wheel.
FROM python:3.11-bookworm AS build
ARG EXTRAS=cluster
COPY . /source
RUN python -m venv /opt/emotone && /opt/emotone/bin/pip install --no-cache-dir "/source[${EXTRAS}]"

FROM python:3.11-slim-bookworm
RUN useradd --uid 10001 --user-group --home-dir /data --no-create-home --shell /usr/sbin/nologin emotone \
    && install -d -m 700 -o emotone -g emotone /data
COPY --from=build /opt/emotone /opt/emotone
ENV PATH=/opt/emotone/bin:$PATH \
    EMOTONE_HOME=/data \
    HF_HOME=/data/downloads \
    EMOTONE_MONITORING__PORT=9464 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 10001
WORKDIR /data
VOLUME /data
# The first start downloads and builds the model.
HEALTHCHECK --start-period=30m --timeout=10s CMD ["python", "-c", \
    "import os, urllib.request as u; u.urlopen('http://127.0.0.1:%s/health' % os.environ['EMOTONE_MONITORING__PORT'])"]
ENTRYPOINT ["emotone"]
CMD ["run"]
