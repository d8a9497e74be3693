# Six replicas on the clusters of the set "prod", and the base's one elsewhere.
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
        metadata: {name: size}
        spec:
          overrides:
          - name: prod
            clusterSets: [prod]
            resources: [{group: apps, resource: deployments, namespace: shop, name: web}]
            patches:
            - type: JSONPatch
              patch: |
                - {op: replace, path: /spec/replicas, value: 6}
