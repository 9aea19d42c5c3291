# Build it from the top folder: docker build -f deploy/Dockerfile -t rootstream .

FROM --platform=$BUILDPLATFORM golang:1.26 AS build
ENV CGO_ENABLED=0 GOTOOLCHAIN=auto
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION
RUN --mount=type=cache,target=/root/.cache/go-build \
    GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags="-s -w -X main.release=$VERSION" -o /out/rootstream ./services/rootstream
RUN mkdir -p /writable/data /writable/tmp

FROM scratch AS base
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=65532:65532 /writable/ /
COPY --from=build /out/rootstream /usr/local/bin/
USER 65532:65532

FROM golang:1.26 AS build-nats-cli
RUN CGO_ENABLED=0 GOTOOLCHAIN=auto GOBIN=/out go install github.com/nats-io/natscli/nats@v0.5.0

# The nats CLI beside rootstream, so that --translate "rootstream decode" works.
FROM base AS nats-cli
COPY --from=build-nats-cli /out/nats /usr/local/bin/
ENV HOME=/tmp
ENTRYPOINT ["nats"]

FROM base AS rootstream
ENV ROOTSTREAM_DATA_DIR=/data ROOTSTREAM_LISTEN=0.0.0.0:1717
EXPOSE 1717
HEALTHCHECK CMD ["rootstream", "ready"]
ENTRYPOINT ["rootstream"]
CMD ["serve"]
