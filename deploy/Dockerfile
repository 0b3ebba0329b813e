# From the project's root: docker build -f deploy/Dockerfile -t rightshape .
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN cargo build --release --locked --bin rightshape

FROM debian:bookworm-slim
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates curl libheif-examples tesseract-ocr \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --create-home --home-dir /data rightshape
COPY --from=build /src/target/release/rightshape /usr/local/bin/
USER rightshape
# Models and saved examples live here.
WORKDIR /data
VOLUME /data
ENV RIGHTSHAPE_CACHE=/data/cache
EXPOSE 8080
ENTRYPOINT ["rightshape"]
# It starts only with RIGHTSHAPE_API_KEY set.
CMD ["serve", "--listen", "0.0.0.0:8080"]
