// node build.mjs TOOLS PROJECT: bundles a project with the SDK, and makes plugin.wasm of it.
// It runs in a scratch folder, which also holds sdk/ and wit/.

import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { isBuiltin } from "node:module";
import { basename, join, posix } from "node:path";
import { pathToFileURL } from "node:url";

const SDK = "roundpen-sdk";
const STEMS = ["plugin", "src/plugin", "index", "src/index"];
const EXTENSIONS = ["ts", "mts", "js", "mjs"];
const SHOWN_ERRORS = 5;

const [toolFolder, project] = process.argv.slice(2);
/** @type {typeof import("./tools.mjs")} */
const tools = await import(pathToFileURL(join(toolFolder, "tools.mjs")).href);
const { locationOf } = await import(pathToFileURL("sdk/src/component/source-map.js").href);

const details = readDetails();
const { code, sourceMap } = await bundle(findEntry());
writeFileSync(
  "plugin.wasm",
  await snapshot(`${code}function roundpenSourceMap() { return ${JSON.stringify(sourceMap)}; }`),
);

/**
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  console.error(message);
  process.exit(1);
}

function readDetails() {
  const path = join(project, "package.json");
  try {
    return (existsSync(path) && JSON.parse(new TextDecoder().decode(readFileSync(path)))) || {};
  } catch (error) {
    fail(`package.json: ${/** @type {Error} */ (error).message}`);
  }
}

function findEntry() {
  const usual = STEMS.flatMap((stem) => EXTENSIONS.map((extension) => `${stem}.${extension}`));
  const isFile = (/** @type {unknown} */ name) =>
    typeof name === "string" && statSync(join(project, name), { throwIfNoEntry: false })?.isFile();
  return (
    [details.main, ...usual].find(isFile) ??
    fail(`${project} holds no plugin.js or plugin.ts; add one, or name the entry as "main" in package.json`)
  );
}

/** @param {string} entry */
async function bundle(entry) {
  const { name = basename(project), version, description } = details;
  const defaults = { name: String(name).replace(/^@.*\//, ""), version, description };
  const contents = `
    import { serve } from "${SDK}/component";
    import * as entry from ${JSON.stringify(`./${entry}`)};
    export const { manifest, environment, tasks, parser, reward, observer } =
      serve(entry, ${JSON.stringify(defaults)}, roundpenSourceMap());`;
  const { outputFiles } = await tools
    .build({
      stdin: { contents, resolveDir: project },
      absWorkingDir: project,
      outfile: "bundle.js",
      write: false,
      bundle: true,
      format: "esm",
      target: "es2023",
      // A package's build for browsers is the one that does without Node's modules.
      platform: "browser",
      define: { "process.env.NODE_ENV": '"production"', global: "globalThis" },
      external: ["roundpen:*", "wasi:*"],
      plugins: [{ name: SDK, setup: supplySdk }],
      sourcemap: "external",
      sourcesContent: false,
      logLevel: "silent",
    })
    .catch((error) =>
      fail(error.errors?.slice(0, SHOWN_ERRORS).map(formatError).join("\n") ?? error.message),
    );
  const [map, code] = [".map", ".js"].map(
    (end) => outputFiles.find(({ path }) => path.endsWith(end))?.text ?? "",
  );
  return { code, sourceMap: authorSourceMap(JSON.parse(map)) };
}

/**
 * The SDK is always that of the host which builds, whatever the project has installed.
 * @param {import("esbuild").PluginBuild} build
 */
function supplySdk(build) {
  build.onResolve({ filter: /^roundpen-sdk($|\/)/ }, ({ path }) => {
    const file = { [SDK]: "index.js", [`${SDK}/component`]: "component/exports.js" }[path];
    return file ? { path: file, namespace: SDK } : { errors: [{ text: `a plugin cannot import "${path}"` }] };
  });
  build.onResolve({ filter: /^\./, namespace: SDK }, ({ path, importer }) => ({
    path: posix.join(importer, "..", path),
    namespace: SDK,
  }));
  build.onLoad({ filter: /./, namespace: SDK }, ({ path }) => ({
    contents: readFileSync(join("sdk/src", path)),
  }));
}

/** @param {import("esbuild").Message} error */
function formatError({ text, location }) {
  const missing = /^Could not resolve "([^.].*)"/.exec(text)?.[1];
  const said = missing ? `${text}: ${remedy(missing)}` : text;
  if (!location) return said;
  return `${location.file}:${location.line}:${location.column + 1}: ${said}\n    ${location.lineText.trim().slice(0, 200)}`;
}

/** @param {string} specifier */
function remedy(specifier) {
  if (isBuiltin(specifier))
    return `a plugin has none of Node's modules; ${SDK} offers \`files\` and \`http\``;
  const name = specifier.split("/", specifier.startsWith("@") ? 2 : 1).join("/");
  if (existsSync(join(project, "node_modules", name)))
    return `the package ${name} has no such module for browsers`;
  const isListed = name in { ...details.dependencies, ...details.devDependencies };
  return `run \`npm install${isListed ? "" : ` ${name}`}\` in ${project}`;
}

/**
 * As much of the source map as the plugin needs to name its author's lines.
 * @param {{ sources: string[], mappings: string }} map
 */
function authorSourceMap({ sources, mappings }) {
  const files = sources.filter((source) => !/^(roundpen-sdk:|<stdin>)|(^|\/)node_modules\//.test(source));
  const fileOf = sources.map((source) => files.indexOf(source));
  /** @type {Record<number, number[][]>} */
  const lines = {};
  tools.decode(mappings).forEach((segments, index) => {
    const spans = segments
      .flatMap(([column, source, line = 0]) =>
        source === undefined ? [] : [[column, fileOf[source], line + 1]],
      )
      .filter(
        ([, file, line], at, all) => file >= 0 && (file !== all[at - 1]?.[1] || line !== all[at - 1]?.[2]),
      );
    if (spans.length > 0) lines[index + 1] = spans;
  });
  return { files: files.map(decodeURIComponent), lines };
}

/** @param {string} jsSource */
async function snapshot(jsSource) {
  try {
    return (await tools.componentize({ witPath: "wit", jsSource, sync: true })).component;
  } catch (error) {
    const { message } = /** @type {Error} */ (error);
    const thrown = /JavaScript module(?: evaluation)?: (?!Failed)(.*?)(?:\n {4}at |$)/s.exec(message)?.[1];
    fail(
      `the plugin failed as it was loaded: ${(thrown ?? message).trim()}${locationOf(message, sourceMap)}`,
    );
  }
}
