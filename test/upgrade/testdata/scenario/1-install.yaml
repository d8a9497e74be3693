# What the release is given first. The fixtures are recorded after 2-change.yaml.
apiVersion: cluster.open-cluster-management.io/v1beta2
kind: ManagedClusterSetBinding
metadata: {name: global, namespace: default}
spec: {clusterSet: global}
---
apiVersion: cluster.open-cluster-management.io/v1beta1
kind: Placement
metadata: {name: fleet, namespace: default}
spec:
  decisionStrategy:
    groupStrategy:
      decisionGroups: [{groupName: canary, groupClusterSelector: {labelSelector: {matchLabels: {ring: canary}}}}]
---
apiVersion: bespoke.dev/v1alpha1
kind: OverrideSet
metadata: {name: sale, namespace: prod}
spec:
  works: {matchLabels: {app: shop}}
  overrides:
  - name: scale-up
    resources: [{group: apps, resource: deployments, namespace: shop, name: web}]
    patches: [{type: JSONMergePatch, patch: 'spec: {replicas: 2}'}]
---
apiVersion: work.open-cluster-management.io/v1alpha1
kind: ManifestWorkReplicaSet
metadata: {name: shop, namespace: default, labels: {app: shop}}
spec:
  placementRefs:
  - name: fleet
    rolloutStrategy:
      type: Progressive
      progressive: {mandatoryDecisionGroups: [{groupName: canary}], progressDeadline: 1h, minSuccessTime: 0s}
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
              - {name: web, image: "web:1", envFrom: [{configMapRef: {name: settings}}, {secretRef: {name: keys}}]}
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
apiVersion: work.open-cluster-management.io/v1
kind: ManifestWork
metadata: {name: pools, namespace: canary}
spec:
  workload:
    manifests:
    - {apiVersion: v1, kind: Namespace, metadata: {name: pools}}
    - apiVersion: apps/v1
      kind: StatefulSet
      metadata: {name: db, namespace: pools}
      spec:
        selector: {matchLabels: {app: db}}
        template:
          metadata: {labels: {app: db}}
          spec: {containers: [{name: db, image: "db:1"}]}
        volumeClaimTemplates:
        - metadata: {name: data}
          spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
    - apiVersion: bespoke.dev/v1alpha1
      kind: OverrideSet
      metadata: {name: pools}
      spec:
        overrides:
        - name: split
          resources: [{group: apps, resource: statefulsets, namespace: pools, name: db}]
          nodePools:
          - {name: blue, replicas: 1, nodeSelector: {pool: m6}}
          - {name: green, replicas: 1, nodeSelector: {pool: m7}}
---
apiVersion: work.open-cluster-management.io/v1
kind: ManifestWork
metadata: {name: bundles, namespace: canary}
spec:
  workload:
    manifests:
    # The Namespace platform, and its ConfigMaps limits (size: small) and banner (text: welcome).
    - apiVersion: bespoke.dev/v1alpha1
      kind: Bundle
      metadata: {name: base}
      spec:
        gzip: H4sIAAAAAAACA52NMQ4CMQwE+7zCDyAFbVpqKOmXOx+yiJ0osQCB7u9cARISiIJ2tLODKntuXYolOq/DSWxMtINyrxg4KDtGOBLdbYGJaoZPpekcYowB3+xNsUmOW9RPO4uK9xXZK/B++Fx2uS24K3L+L3KAGbffEeerJ7pwHoryHB44tMqcBgEAAA==
    - apiVersion: bespoke.dev/v1alpha1
      kind: Bundle
      metadata: {name: overlay}
      spec:
        tier: 50
        manifests: |
          {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "limits", "namespace": "platform"}, "data": {"size": "large"}}
          {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "extra", "namespace": "platform"}, "data": {"from": "overlay"}}
---
apiVersion: work.open-cluster-management.io/v1
kind: ManifestWork
metadata: {name: incident, namespace: canary, labels: {bespoke.dev/tier: "10"}}
spec:
  workload:
    manifests:
    - {apiVersion: v1, kind: ConfigMap, metadata: {name: banner, namespace: platform}, data: {text: back soon}}
---
apiVersion: work.open-cluster-management.io/v1
kind: ManifestWork
metadata: {name: strategies, namespace: canary}
spec:
  deleteOption:
    propagationPolicy: SelectivelyOrphan
    selectivelyOrphans: {orphaningRules: [{resource: configmaps, namespace: default, name: orphaned}]}
  manifestConfigs:
  - {resourceIdentifier: {resource: configmaps, namespace: strategies, name: once}, updateStrategy: {type: CreateOnly}}
  - {resourceIdentifier: {group: apps, resource: deployments, namespace: strategies, name: api}, updateStrategy: {type: ServerSideApply}}
  workload:
    manifests:
    - {apiVersion: v1, kind: Namespace, metadata: {name: strategies}}
    - {apiVersion: v1, kind: ConfigMap, metadata: {name: once, namespace: strategies}, data: {by: work}}
    - {apiVersion: v1, kind: ConfigMap, metadata: {name: orphaned, namespace: default}, data: {by: work}}
    - apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: widgets.example.com}
      spec:
        group: example.com
        scope: Namespaced
        names: {kind: Widget, plural: widgets}
        versions:
        - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
    - {apiVersion: example.com/v1, kind: Widget, metadata: {name: gear, namespace: strategies}, spec: {teeth: 12}}
    - apiVersion: apps/v1
      kind: Deployment
      metadata: {name: api, namespace: strategies}
      spec:
        selector: {matchLabels: {app: api}}
        template:
          metadata: {labels: {app: api}}
          spec: {containers: [{name: api, image: "api:1", envFrom: [{configMapRef: {name: once}}]}]}
---
apiVersion: work.open-cluster-management.io/v1
kind: ManifestWork
metadata: {name: jobs, namespace: canary}
spec:
  workload:
    manifests:
    - {apiVersion: v1, kind: Namespace, metadata: {name: jobs}}
    - apiVersion: batch/v1
      kind: Job
      metadata: {name: migrate, namespace: jobs}
      spec:
        ttlSecondsAfterFinished: 1
        template:
          spec: {restartPolicy: Never, containers: [{name: run, image: "migrate:1"}]}
    - apiVersion: batch/v1
      kind: Job
      metadata: {name: seed, namespace: jobs}
      spec:
        template:
          spec: {restartPolicy: Never, containers: [{name: run, image: "seed:1"}]}
---
apiVersion: work.open-cluster-management.io/v1
kind: ManifestWork
metadata: {name: held, namespace: canary}
spec:
  workload:
    manifests:
    - {apiVersion: v1, kind: Namespace, metadata: {name: held}}
    - {apiVersion: v1, kind: ConfigMap, metadata: {name: current, namespace: held}, data: {revision: first}}
    - {apiVersion: v1, kind: ConfigMap, metadata: {name: obsolete, namespace: held}, data: {revision: first}}
---
apiVersion: work.open-cluster-management.io/v1
kind: ManifestWork
metadata: {name: dropped, namespace: canary}
spec:
  workload:
    manifests:
    - {apiVersion: v1, kind: Namespace, metadata: {name: dropped}}
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data, namespace: dropped}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
