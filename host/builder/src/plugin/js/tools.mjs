// Lies beside the installed packages, so that the build finds them from anywhere.

export { decode } from "@jridgewell/sourcemap-codec";
export { componentize } from "componentize-qjs";
export { build } from "esbuild";
