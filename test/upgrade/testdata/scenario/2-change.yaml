# The canary gets this revision, and soaks.
apiVersion: work.open-cluster-management.io/v1alpha1
kind: ManifestWorkReplicaSet
metadata: {name: shop, namespace: default, labels: {app: shop}}
spec:
  placementRefs:
  - name: fleet
    rolloutStrategy:
      type: Progressive
      progressive: {mandatoryDecisionGroups: [{groupName: canary}], progressDeadline: 1h, minSuccessTime: 1h}
  manifestWorkTemplate:
    workload:
      manifests:
      - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
      - {apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: shop}, data: {debug: "false"}}
      - {apiVersion: v1, kind: Secret, metadata: {name: keys, namespace: shop}, stringData: {stated: example}}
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
              - {name: web, image: "web:2", envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: keys}}]}
      - apiVersion: bespoke.dev/v1alpha1
        kind: OverrideSet
        metadata: {name: shop}
        spec:
          overrides:
          - name: debug
            clusterSelector: {matchLabels: {ring: canary}}
            resources: [{resource: configmaps, namespace: shop, name: settings}]
            patches: [{type: JSONMergePatch, patch: 'data: {debug: "true"}'}]
---
# The rule fails, so the work is held and keeps what the first revision applied.
apiVersion: work.open-cluster-management.io/v1
kind: ManifestWork
metadata: {name: held, namespace: canary}
spec:
  workload:
    manifests:
    - {apiVersion: v1, kind: Namespace, metadata: {name: held}}
    - {apiVersion: v1, kind: ConfigMap, metadata: {name: current, namespace: held}, data: {revision: second}}
    - apiVersion: bespoke.dev/v1alpha1
      kind: OverrideSet
      metadata: {name: held}
      spec:
        overrides:
        - name: typo
          resources: [{resource: configmaps, namespace: held, name: current}]
          patches: [{type: JSONPatch, patch: '[{op: replace, path: /data/revisoin, value: third}]'}]
---
# The claim is dropped, and its grace period begins.
apiVersion: work.open-cluster-management.io/v1
kind: ManifestWork
metadata: {name: dropped, namespace: canary}
spec:
  workload:
    manifests:
    - {apiVersion: v1, kind: Namespace, metadata: {name: dropped}}
