// The page's copy of the cluster's resources.

export const cluster = {
  revision: null,
  /** Goes up with every update; a revision alone may come again from another controller. */
  generation: 0,
  /** Goes up whenever the whole cluster is sent, perhaps by another controller. */
  resets: 0,
  /** By kind, then by path. */
  kinds: new Map(),
};

/** Takes in one line of /v1/watch. */
export function update({ revision, reset, changes }) {
  if (reset) {
    cluster.kinds.clear();
    cluster.resets += 1;
  }
  for (const { type, object } of changes) {
    if (!cluster.kinds.has(object.kind)) cluster.kinds.set(object.kind, new Map());
    const resources = cluster.kinds.get(object.kind);
    if (type === "DELETED") resources.delete(pathOf(object));
    else resources.set(pathOf(object), object);
  }
  cluster.revision = revision;
  cluster.generation += 1;
}

export function pathOf({ metadata: { namespace, name } }) {
  return namespace ? `${namespace}/${name}` : name;
}

export function labelsOf({ metadata }) {
  return Object.entries(metadata.labels ?? {}).map((pair) => pair.join("="));
}

export function find(kind, path) {
  return cluster.kinds.get(kind)?.get(path);
}

export function every(kind) {
  return [...(cluster.kinds.get(kind)?.values() ?? [])];
}

export function pathsOf(kind) {
  return [...(cluster.kinds.get(kind)?.keys() ?? [])].sort(naturally);
}

/** Sorts web-2 before web-10. */
export const naturally = new Intl.Collator("en", { numeric: true }).compare;

/** Remembers a function's last result, until the cluster or the arguments change. */
export function untilChanged(compute) {
  let last = {};
  return (...given) => {
    const key = JSON.stringify([cluster.generation, given]);
    if (last.key !== key) last = { key, result: compute(...given) };
    if (last.result instanceof Promise) last.result.catch((why) => why.isLasting || (last = {}));
    return last.result;
  };
}
