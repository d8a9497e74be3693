# Each pod asks for 25m of CPU for each core that its cluster's "cpus" label states.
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
        metadata: {name: capacity}
        spec:
          overrides:
          - name: cpu
            resources: [{group: apps, resource: deployments, namespace: shop, name: web}]
            patches:
            - type: StrategicMergePatch
              patch: |
                spec:
                  template:
                    spec:
                      containers:
                      - name: web
                        resources:
                          requests:
                            cpu: ${{ int(cluster.labels.cpus) * 25 }}m
