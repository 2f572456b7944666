FROM python:3.11-slim-bookworm

COPY pyproject.toml constraints.txt README.md /src/
COPY crawlfleet /src/crawlfleet
RUN pip install --no-cache-dir -c /src/constraints.txt /src \
    && useradd --create-home --uid 10001 crawlfleet

USER 10001
WORKDIR /home/crawlfleet
ENV PYTHONUNBUFFERED=1
ENTRYPOINT ["crawlfleet"]
CMD ["--help"]
