"""`explain`: what a pasted flow dump means, and where a packet goes in it.

`paste` finds the flows in the text, `lflows` the logical flows and `interfaces` the ports.
`openshift`, `ovn`, `neutron` and `ovn_kubernetes` recognise their layouts, `matches` and `actions`
put flows into words, and `report` gathers the result. For a trace, `patches` joins the bridges,
`entrance` finds where the packet comes in, `replay` loads a dump into the private Open vSwitch, and
`follow` goes from bridge to bridge.
"""
