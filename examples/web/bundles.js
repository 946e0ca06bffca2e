// Finding the bundles of quality models among chosen files, and checking them.

import { isQualityModel, isScore } from "./families.js";

const FORMAT_VERSION = 1;
const MANIFEST = "manifest.json";
const AGAIN = "Download or export the bundle again.";

export const isManifest = ({ file }) => file.name === MANIFEST;
export const isGraph = ({ file }) => file.name.endsWith(".onnx");

/**
 * What some `{ path, file }` items offer, as `{ bundles, held, problem }`.
 *
 * A manifest and a graph may be chosen one after the other: `held` is what waits from earlier.
 * `problem` is null if the items hold nothing that looks like a bundle.
 */
export async function findBundles(items, held) {
  const candidates = [];
  for (const { path, file } of items.filter(isManifest)) {
    const manifest = await readManifest(file);
    if (!manifest) continue; // A dataset may have a manifest.json too.
    const folder = path.slice(0, -MANIFEST.length);
    const graph = items.find((item) => item.path === folder + manifest.graphs?.model?.file);
    candidates.push({ manifest, graph: graph?.file ?? (folder ? null : looseGraph(items, held)) });
  }
  if (!items.some(isManifest) && items.some(isGraph)) {
    candidates.push({ manifest: held.manifest, graph: items.find(isGraph).file });
  }

  const found = { bundles: [], held, problem: null };
  // A folder of exports holds other families too. They matter only if there is nothing else.
  const wanted = candidates.filter(({ manifest }) => manifest && isQualityModel(manifest));
  for (const candidate of wanted.length ? wanted : candidates.slice(0, 1)) {
    try {
      if (candidate.manifest) checkManifest(candidate.manifest);
      found.held = candidate;
      found.bundles.push(await open(candidate));
    } catch (error) {
      found.problem = error.message;
    }
  }
  found.bundles.sort((a, b) => a.manifest.name.localeCompare(b.manifest.name));
  return found;
}

const looseGraph = (items, held) => items.find(isGraph)?.file ?? held.graph;

/** Why a choice that was meant as a model holds none. */
export function whyNoBundle(items) {
  if (items.some(isManifest)) return `This ${MANIFEST} is not a bundle's. ${AGAIN}`;
  return `There is no ${MANIFEST} here, so this is not a model. Choose a bundle's folder.`;
}

async function readManifest(file) {
  const manifest = await new Response(file).json().catch(() => null);
  const isOurs = typeof manifest?.task === "string" && typeof manifest.name === "string";
  return isOurs && manifest.format_version ? manifest : null;
}

function checkManifest(manifest) {
  const { task, format_version, files, graphs, license, settings } = manifest;
  if (!isQualityModel(manifest)) {
    throw new Error(`This is a ${task} bundle. The page takes NISQA, Distill-MOS and DNSMOS.`);
  }
  if (format_version > FORMAT_VERSION) {
    throw new Error("This bundle is newer than the page. Update speechzoo.");
  }
  const outputs = Array.isArray(settings?.outputs) ? settings.outputs : [];
  const hasOutputs = outputs.length && outputs.every(isScore);
  if (typeof files?.[graphs?.model?.file]?.sha256 !== "string" || !license || !hasOutputs) {
    throw new Error(`This ${MANIFEST} is incomplete. ${AGAIN}`);
  }
}

async function open({ manifest, graph }) {
  if (!manifest) throw new Error(`${graph.name} needs its bundle's ${MANIFEST}. Add that file.`);
  const { name, size, sha256: expected } = graphEntry(manifest);
  if (!graph) throw new Error(`The bundle's ${name} is missing. Add that file.`);
  const bytes = await graph.arrayBuffer();
  // Browsers offer the hash only on HTTPS and on this machine's own addresses.
  if (bytes.byteLength !== size || (crypto.subtle && (await sha256(bytes)) !== expected)) {
    throw new Error(
      `This ${graph.name} does not match the manifest of ${manifest.name}: it is damaged, ` +
        `or another bundle's. Add the right one.`,
    );
  }
  // A copy, which stays usable when the file moves.
  return { id: `${manifest.name} ${expected}`, manifest, graph: new Blob([bytes]) };
}

async function sha256(bytes) {
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", bytes));
  return [...digest].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}

/** The graph's `{ name, size, sha256 }`, as the manifest states them. */
export function graphEntry({ graphs, files }) {
  return { name: graphs.model.file, ...files[graphs.model.file] };
}

/** A bundle's name, with the start of its hash if another has the same one. */
export function bundleLabel({ id, manifest }, bundles) {
  const isShared = bundles.some((one) => one.id !== id && one.manifest.name === manifest.name);
  return isShared ? `${manifest.name} ${graphEntry(manifest).sha256.slice(0, 6)}` : manifest.name;
}
