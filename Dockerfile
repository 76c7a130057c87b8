# The same files as `make image PGO=0` packs without a container engine.
FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target,sharing=locked \
    cargo build --release --locked --bin podsmith \
 && scripts/build-fuse --locked \
 && scripts/image-root target/release/podsmith target/fuse/podsmith-fuse /image

FROM scratch
COPY --from=build /image /
LABEL org.opencontainers.image.title=podsmith
USER 65532:65532
EXPOSE 8080 9443
ENTRYPOINT ["/podsmith"]
CMD ["serve"]
