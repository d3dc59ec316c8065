// What a field offers as one types. A list of every pod would be too slow to open.

import { pathsOf, untilChanged } from "./cluster.js";
import { endpoints } from "./endpoints.js";
import { matcher } from "./words.js";

const MOST = 30;
const WORKLOADS = ["Deployment", "DeploymentConfig", "StatefulSet", "DaemonSet", "CronJob", "Job"];
const ABSENT_ENDS = ["(any pod)", "(dns)", "(api-server)", "(nodes)", "(internet)"];

const CHOICES = {
  endpoints: () => [
    ...endpoints().map((endpoint) => endpoint.name),
    ...pathsOf("Service").map((path) => `svc/${path}`),
    ...["LoadBalancer", "LogicalRouter", "ExternalHost", "Node"].flatMap(pathsOf),
    ...ABSENT_ENDS,
  ],
  groups: () => [
    ...["Namespace", "LogicalSwitch", "PortGroup", ...WORKLOADS, "ExternalHost"].flatMap(pathsOf),
    ...endpoints().flatMap((one) => (isOwnedPod(one.resource) ? [] : one.name)),
    "outside",
    ...ABSENT_ENDS,
  ],
};
const choices = untilChanged((what) => CHOICES[what]());

/** Groups come in a list with commas, whose last is completed. */
export function suggestions(what, typed) {
  const before = what === "groups" ? typed.match(/^.*,\s*|/)[0] : "";
  const found = choices(what).filter(matcher(typed.slice(before.length)));
  return found.slice(0, MOST).map((name) => before + name);
}

function isOwnedPod({ kind, metadata }) {
  return kind === "Pod" && metadata.ownerReferences?.length > 0;
}
