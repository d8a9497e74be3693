# Every image from Docker Hub is pulled from the mirror in the cluster's region.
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
        metadata: {name: mirrors}
        spec:
          overrides:
          - name: nearest
            images:
            - from: docker.io
              to: ${{ cluster.labels.region }}.mirror.example.com/hub
