FROM python:3.11.13-slim-bookworm AS base
# Numba keys its cache by CPU. Code for the generic one loads on any machine of the architecture.
ENV NUMBA_CPU_NAME=generic

FROM base AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY daemon daemon
RUN python -m venv /opt/casewatch/venv \
 && /opt/casewatch/venv/bin/pip install --no-cache-dir --constraint constraints.txt . \
 && /opt/casewatch/venv/bin/pip uninstall --yes pip setuptools \
 && cd /opt/casewatch/venv/lib/*/site-packages \
 && find matplotlib networkx numba pandas scipy sklearn -name tests -prune -exec rm -r {} +
COPY deploy/image image
RUN install -D -m 755 image/casewatch /opt/casewatch/bin/casewatch \
 && NUMBA_CACHE_DIR=/opt/casewatch/cache MPLCONFIGDIR=/opt/casewatch/cache \
    /opt/casewatch/venv/bin/python image/warm_up.py \
 && chmod -R a+rX /opt/casewatch

FROM base
COPY --from=build /opt/casewatch /opt/casewatch
ENV PATH=/opt/casewatch/bin:$PATH
USER 65532:65532
EXPOSE 9464 8464
ENTRYPOINT ["casewatch"]
CMD ["--help"]
