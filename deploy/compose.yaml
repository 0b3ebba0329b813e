# A server, and a broker with two workers. Set RIGHTSHAPE_API_KEY and NATS_TOKEN (letters and digits), then:
#   docker compose -f deploy/compose.yaml up --build
#   NATS_URL=nats://$NATS_TOKEN@127.0.0.1:4222 rightshape submit --task receipt inbox/ --out run.jsonl
name: rightshape

x-rightshape: &rightshape
  build: { context: .., dockerfile: deploy/Dockerfile }
  volumes: [data:/data]
  init: true
  restart: unless-stopped
  # Longer than a request may take, so that SIGTERM can finish what is in flight.
  stop_grace_period: 310s

services:
  serve:
    <<: *rightshape
    environment:
      RIGHTSHAPE_API_KEY: ${RIGHTSHAPE_API_KEY:?choose a key}
    ports: ["127.0.0.1:8080:8080"]
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8080/health"]
      # The first start downloads and converts the model.
      start_period: 30m

  worker:
    <<: *rightshape
    command: [worker, --task, "${TASK:-receipt}"]
    environment:
      NATS_URL: nats://${NATS_TOKEN:?choose a token}@nats:4222
    deploy: { replicas: 2 }
    depends_on:
      nats: { condition: service_started }
      # By then the model is in the shared volume.
      serve: { condition: service_healthy }

  nats:
    image: nats:2
    command: [--jetstream, --store_dir, /store, --auth, "${NATS_TOKEN:?choose a token}"]
    volumes: [store:/store]
    ports: ["127.0.0.1:4222:4222"]
    restart: unless-stopped

volumes:
  data:
  store:
