# Moves production from the m6 nodes to the m7 nodes. web-blue is scaled to 0 only once web-green is
# healthy. To finish, remove blue from the list; to go back, swap the replicas.
apiVersion: work.open-cluster-management.io/v1alpha1
kind: ManifestWorkReplicaSet
metadata: {name: shop, namespace: default, labels: {app: shop}}
spec:
  placementRefs: [{name: all}]
  manifestWorkTemplate:
    workload:
      manifests:
      - apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web, namespace: shop}
        spec:
          replicas: 1
          selector: {matchLabels: {app: web}}
          template:
            metadata: {labels: {app: web}}
            spec:
              containers:
              - {name: web, image: "nginx:1.27"}
      - apiVersion: bespoke.dev/v1alpha1
        kind: OverrideSet
        metadata: {name: nodes}
        spec:
          overrides:
          - name: move-to-m7
            clusterSets: [prod]
            resources: [{group: apps, resource: deployments, namespace: shop, name: web}]
            nodePools:
            - {name: blue, replicas: 0, nodeSelector: {pool: m6}}
            - name: green
              replicas: 3
              nodeSelector: {pool: m7}
              tolerations: [{key: pool, operator: Exists}]
