# docker buildx build --platform linux/amd64,linux/arm64 --tag NAME .
# `make image` gives the same layout without a container engine.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download

# The context includes .git, from which Go takes the version and commit that --version prints.
# In a linked worktree or a submodule it is a file that points outside the context, and Go can't use it.
COPY . .
ARG TARGETARCH
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOARCH=$TARGETARCH go build -buildvcs="$(test -d .git && echo true || echo false)" \
    -trimpath -ldflags='-s -w' -o /out/ ./cmd/agent ./cmd/bespoke-helm ./cmd/hub

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/agent /work
# The agent looks for this program in its own folder.
COPY --from=build /out/bespoke-helm /bespoke-helm
COPY --from=build /out/hub /hub
USER 10001:10001
# There is no entrypoint, because OCM's operator passes `/work agent …` as the arguments.
