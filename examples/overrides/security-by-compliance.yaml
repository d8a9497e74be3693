# Every Deployment of the work is locked down on clusters that are under a compliance regime.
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
        metadata: {name: compliance}
        spec:
          overrides:
          - name: restricted
            clusterSelector:
              matchExpressions: [{key: compliance, operator: In, values: [pci, hipaa]}]
            resources: [{group: apps, resource: deployments, namespace: "*", name: "*"}]
            patches:
            - type: JSONMergePatch
              patch: |
                spec:
                  template:
                    spec:
                      securityContext:
                        runAsNonRoot: true
                        seccompProfile: {type: RuntimeDefault}
