{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: red}, spec: {nodeName: node-1}}
---
{apiVersion: v1, kind: Pod, metadata: {name: b, namespace: red}, spec: {nodeName: node-2}}
