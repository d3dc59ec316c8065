import json


class Ofctl:
    """Ryu's `ofctl_rest`, aimed at one bridge of node-1."""

    def __init__(self, lab, bridge="br0"):
        self.lab, self.bridge = lab, bridge
        shown = self.by_hand("show")
        self.dpid = int(shown.partition("dpid:")[2].split()[0], 16)

    def post(self, path, **body):
        document = json.dumps({"dpid": self.dpid, **body}).encode()
        self.lab.api.request("POST", f"/stats/{path}", {}, document)
        self.flows()  # which waits until the switch has it

    def add(self, table, priority, match, *actions, **rest):
        flow = {"table_id": table, "priority": priority, "match": match, "actions": actions}
        self.post("flowentry/add", **flow, **rest)

    def clear(self):
        self.lab.api.request("DELETE", f"/stats/flowentry/clear/{self.dpid}")
        self.flows()

    def get(self, what):
        return json.loads(self.lab.api.request("GET", f"/stats/{what}/{self.dpid}"))[str(self.dpid)]

    def flows(self, owner="App ofctl_rest.RestStatsApi"):
        listed = self.lab.api.get("/v1/nodes/node-1/flows", bridge=self.bridge)["items"]
        return [item["flow"] for item in listed if item["owner"] == owner]

    def by_hand(self, verb, *arguments):
        command = "ovs-ofctl", "-OOpenFlow13", "--no-stats", verb, self.bridge, *arguments
        return self.lab.run("node-1", *command, check=True).stdout

    def dump(self):
        return sorted(self.by_hand("dump-flows").splitlines())
