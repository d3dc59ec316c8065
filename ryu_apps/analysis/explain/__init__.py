"""`explain`: what a pasted flow dump means, and where a packet goes in it.

`paste` finds the flows in the text, and `syntax` reads each. `openshift` and `ovn` recognise their
layouts, `matches` and `actions` put flows into words, and `report` gathers the result. `replay`
loads a dump into the private Open vSwitch, where `follow` traces a packet.
"""
