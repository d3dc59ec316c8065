// What a controller that follows Kubernetes says of that cluster.

import { get } from "./api.js";
import { cluster, pathOf } from "./cluster.js";
import { h } from "./dom.js";
import { resourceLink } from "./links.js";
import { folded, notices } from "./widgets.js";

const MOST_PROBLEMS = 5;
const OBSERVING =
  "ryushift only observes this cluster. Flows and verdicts are what it would enforce.";

/** Other controllers refuse the call, so it is not made again until the watch starts afresh. */
let refusedAt = null;

/** The reply of `/v1/kubernetes`, or null if the controller follows no cluster. */
export async function following() {
  const { resets } = cluster;
  if (refusedAt === resets) return null;
  return get("kubernetes").catch((problem) => {
    if (!problem.isLasting) throw problem;
    refusedAt = resets;
    return null;
  });
}

export function clusterNotices(followed) {
  if (!followed) return null;
  const problems = followed.problems.map((one) => {
    const path = pathOf({ metadata: one });
    return h("p", one.kind, " ", resourceLink(one.kind, path), `: ${one.problem}`);
  });
  const said = [!followed.installed && OBSERVING, ...followed.notices].filter(Boolean);
  return h(
    "div.notices",
    said.map((text) => h("p", text)),
    folded(problems, MOST_PROBLEMS),
  );
}

/** The controller holds a faulty object in a closed form, which is not what its author wrote. */
export function objectNotices(followed, kind, path) {
  const isIt = (one) => one.kind === kind && pathOf({ metadata: one }) === path;
  const found = followed?.problems.find(isIt);
  return found && notices([found.problem, "For the object as it was written, ask kubectl."]);
}
