#!/bin/sh
# Builds overlap.wasm in this folder. It needs roundpen, Go 1.25 or later, and wit-bindgen:
#
#   cargo install --locked wit-bindgen-cli@0.63.0 --no-default-features --features go
#
# Without a Go proxy, set BINDINGS_PKG to a copy of the module go.bytecodealliance.org/pkg.
set -eu
cd "$(dirname "$0")"

roundpen plugin wit wit
wit-bindgen go wit --world reward-plugin
if [ -n "${BINDINGS_PKG:-}" ]; then
    go mod edit -replace "go.bytecodealliance.org/pkg=$BINDINGS_PKG"
fi
go mod tidy
GOOS=wasip1 GOARCH=wasm go build -trimpath -buildmode=c-shared -ldflags=-checklinkname=0 -o core.wasm
roundpen plugin build core.wasm --world reward-plugin -o overlap.wasm
