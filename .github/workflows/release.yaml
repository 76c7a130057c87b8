# A tag such as v1.2.3 publishes the binaries, the image and the chart under the repository's owner.
name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

defaults:
  run:
    shell: bash

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - name: Check the tag
        run: |
          grep --quiet --fixed-strings --line-regexp "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml ||
            { echo "::error::$GITHUB_REF_NAME is not the version in Cargo.toml"; exit 1; }
      - name: Install Rust
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal --component clippy,rustfmt
          rustup default "$version"
      - run: make test

  build:
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    # The Dockerfile's, whose libraries go into the image.
    container: rust:1.95-bookworm
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - run: make image
      - name: Pack
        env:
          ARCH: ${{ matrix.arch }}
        run: |
          mkdir -p out/files
          mv target/podsmith-image.tar "out/image-$ARCH.tar"
          scripts/release-archive target/bin/podsmith "out/files/podsmith-${GITHUB_REF_NAME#v}-linux-$ARCH.tar.gz"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.arch }}
          path: out

  publish:
    needs: [test, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
      packages: write
    env:
      REGISTRY: ghcr.io
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/download-artifact@v4
        with: {path: out, merge-multiple: true}
      - name: Log in
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
          "$(scripts/tool helm)" registry login "$REGISTRY" --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"
      - name: Push the image and the chart
        run: |
          version=${GITHUB_REF_NAME#v} owner=${GITHUB_REPOSITORY_OWNER,,}
          image=$REGISTRY/$owner/podsmith:$version
          for arch in amd64 arm64; do
            skopeo copy "oci-archive:out/image-$arch.tar" "docker://$image-$arch"
          done
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
          digest=sha256:$(skopeo inspect --raw "docker://$image" | sha256sum | cut -d ' ' -f 1)
          scripts/release-files "$REGISTRY" "$owner/podsmith" "$digest" out/files
          "$(scripts/tool helm)" push "out/files/podsmith-$version.tgz" "oci://$REGISTRY/$owner/charts"
      - name: Create the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          (cd out/files && sha256sum -- * >../SHA256SUMS)
          flags=(--verify-tag --generate-notes)
          if [[ $GITHUB_REF_NAME == *-* ]]; then flags+=(--prerelease); fi
          gh release create "$GITHUB_REF_NAME" "${flags[@]}" out/files/* out/SHA256SUMS
