# The fleet that the examples in this folder are written for.
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: dev-1
  labels:
    cluster.open-cluster-management.io/clusterset: dev
    region: eu
    cpus: "4"
spec: {hubAcceptsClient: true}
status:
  clusterClaims:
  - {name: platform.open-cluster-management.io, value: GCP}
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: prod-1
  labels:
    cluster.open-cluster-management.io/clusterset: prod
    region: us
    cpus: "64"
    compliance: pci
spec: {hubAcceptsClient: true}
status:
  clusterClaims:
  - {name: platform.open-cluster-management.io, value: AWS}
