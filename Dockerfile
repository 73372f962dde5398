FROM python:3.15-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY src src
RUN python -m venv /opt/flowops \
 && /opt/flowops/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.15-slim
# git and ssh are for `serve --git`. tini collects the orphans of commands and upstream servers.
RUN apt-get update \
 && apt-get install --yes --no-install-recommends git openssh-client tini \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --user-group --create-home flowops
COPY --from=build /opt/flowops /opt/flowops
ENV PATH=/opt/flowops/bin:$PATH
USER 10001:10001
WORKDIR /project
EXPOSE 8000
ENTRYPOINT ["tini", "--", "flowops"]
CMD ["serve", "--watch", "--locked", "--http", "0.0.0.0:8000"]
