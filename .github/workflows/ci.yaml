name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
    - uses: actions/checkout@v5
      with: {persist-credentials: false}
    - uses: actions/setup-go@v6
      with: {go-version-file: go.mod, cache: false}
    # The end-to-end suite needs root.
    - run: sudo env "PATH=$PATH" .ci/run

  release:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
    - uses: actions/checkout@v5
      with: {persist-credentials: false}
    - uses: actions/setup-go@v6
      with: {go-version-file: go.mod}
    - run: make dist
    - run: make image ARCH=arm64
    - name: Run the image of `make image` and that of the Dockerfile
      run: |
        make image IMAGE=localhost/bespoke:archive
        docker load --input dist/bespoke-image-amd64.tar
        docker build --tag localhost/bespoke:dockerfile .
        for tag in archive dockerfile; do
          for program in /work /hub; do
            docker run --rm "localhost/bespoke:$tag" "$program" --version | grep "$GITHUB_SHA"
          done
        done
    - uses: actions/upload-artifact@v4
      with: {name: dist, path: dist}
