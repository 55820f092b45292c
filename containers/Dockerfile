# Every image comes from this file: `make images` builds it once for each group of dependencies.
# The base needs python3 (3.11 or later) with venv.
ARG BASE_IMAGE=python:3.11-slim

FROM ${BASE_IMAGE} AS installer
RUN python3 -m venv /opt/uv && /opt/uv/bin/pip install --no-cache-dir uv==0.14.0 \
    && python3 -m venv --without-pip /opt/askahead
ENV PATH=/opt/uv/bin:$PATH VIRTUAL_ENV=/opt/askahead UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1
WORKDIR /src
COPY pyproject.toml constraints.txt ./

FROM installer AS package
COPY . .
RUN uv pip install --no-deps . && uv pip install --no-deps --constraint constraints.txt kfp

FROM installer AS dependencies
ARG GROUP
# `cpu`, or nothing for the usual build, which brings CUDA.
ARG TORCH_BACKEND
RUN uv pip install --constraint constraints.txt --group "${GROUP}" \
    ${TORCH_BACKEND:+--torch-backend "${TORCH_BACKEND}"}

# No installer goes into the image.
FROM ${BASE_IMAGE}
# Kubeflow's launcher puts artifacts under these. HOME must suit any user that a cluster assigns.
RUN mkdir -m 1777 /gcs /minio /s3 /home/askahead
COPY --from=dependencies /opt/askahead /opt/askahead
COPY --from=package /opt/askahead /opt/askahead
ENV PATH=/opt/askahead/bin:$PATH HOME=/home/askahead USER=askahead \
    OMP_WAIT_POLICY=PASSIVE PYTHONUNBUFFERED=1 PYTHONUTF8=1
USER 10001:10001
WORKDIR /home/askahead
