// What a field offers as one types. A list of every pod would be too slow to open.

import { pathsOf, untilChanged } from "./cluster.js";
import { endpoints } from "./endpoints.js";
import { matcher } from "./words.js";

const MOST = 30;

const CHOICES = {
  endpoints: () => [
    ...endpoints().map((endpoint) => endpoint.name),
    ...pathsOf("Service").map((path) => `svc/${path}`),
    ...["LoadBalancer", "LogicalRouter", "ExternalHost", "Node"].flatMap(pathsOf),
  ],
  groups: () => [...pathsOf("Namespace"), ...pathsOf("LogicalSwitch"), "outside"],
};
const choices = untilChanged((what) => CHOICES[what]());

export function suggestions(what, typed) {
  return choices(what).filter(matcher(typed)).slice(0, MOST);
}
