# The image that every component names as its base. Build it from the repository's root:
#   docker build --file containers/Dockerfile --tag askahead:0.1.0 .
ARG BASE_IMAGE=python:3.11-slim
FROM ${BASE_IMAGE}

COPY . /src
RUN python3 -m pip install --no-cache-dir --constraint /src/constraints.txt /src && rm -r /src

RUN useradd --create-home --uid 1000 askahead
USER 1000
WORKDIR /home/askahead
ENV OMP_WAIT_POLICY=PASSIVE
CMD ["askahead", "--help"]
