"""`nameserver`: a stand-in for CoreDNS, which also asks the API's Service for each address."""

import http.client
import json
import os
import socket
import ssl
import struct
from pathlib import Path

ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
ANSWERED, NO_SUCH_NAME = 0x8580, 0x8583
A_RECORD = b"\0\1\0\1"
TRUST = ssl.create_default_context(cafile=ACCOUNT / "ca.crt")


def address_of(labels):
    if labels[2:] != ["svc", "cluster", "local"]:
        return None
    api = http.client.HTTPSConnection(os.environ["KUBERNETES_SERVICE_HOST"], context=TRUST)
    token = {"Authorization": f"Bearer {(ACCOUNT / 'token').read_text()}"}
    api.request("GET", f"/api/v1/namespaces/{labels[1]}/services/{labels[0]}", headers=token)
    return json.load(api.getresponse()).get("spec", {}).get("clusterIP")


def answer(query):
    labels, end = [], 12
    while length := query[end]:
        labels.append(query[end + 1 : end + 1 + length].decode())
        end += 1 + length
    question, address, record = query[12 : end + 5], address_of(labels), b""
    if address and question.endswith(A_RECORD):
        record = b"\xc0\x0c" + A_RECORD + struct.pack("!IH", 5, 4) + socket.inet_aton(address)
    counts = struct.pack("!5H", ANSWERED if address else NO_SUCH_NAME, 1, bool(record), 0, 0)
    return query[:2] + counts + question + record


server = socket.socket(type=socket.SOCK_DGRAM)
server.bind(("", 53))
while True:
    query, client = server.recvfrom(512)
    server.sendto(answer(query), client)
