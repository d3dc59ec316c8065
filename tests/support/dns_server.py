"""A DNS server on loopback, for the names in EgressNetworkPolicies."""

import socketserver
import threading

import dns.message
import dns.rcode
import dns.rrset


class DnsServer(socketserver.UDPServer):
    """`zone` maps a name to its addresses, to a response code, or to None for silence."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.zone, self.ttls, self.asked = {}, {}, []
        self.env = {"RYUSHIFT_DNS": "{}:{}".format(*self.server_address)}
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def finish_request(self, request, client_address):
        query = dns.message.from_wire(request[0])
        name = query.question[0].name.to_text(omit_final_dot=True)
        entry, response = self.zone.get(name, dns.rcode.NXDOMAIN), dns.message.make_response(query)
        self.asked.append(name)
        if entry is None:
            return
        if isinstance(entry, list):
            ttl = self.ttls.get(name, 1)
            response.answer.append(dns.rrset.from_text_list(f"{name}.", ttl, "IN", "A", entry))
        else:
            response.set_rcode(entry)
        self.socket.sendto(response.to_wire(), client_address)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
