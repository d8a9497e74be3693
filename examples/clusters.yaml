# The fleet that the other examples assume. On an OCM hub, registration creates these objects and
# you add the labels.
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: dev
  labels:
    cluster.open-cluster-management.io/clusterset: dev
    region: eu
spec:
  hubAcceptsClient: true
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: prod-eu
  labels:
    cluster.open-cluster-management.io/clusterset: prod
    region: eu
spec:
  hubAcceptsClient: true
---
apiVersion: cluster.open-cluster-management.io/v1
kind: ManagedCluster
metadata:
  name: prod-us
  labels:
    cluster.open-cluster-management.io/clusterset: prod
    region: us
spec:
  hubAcceptsClient: true
