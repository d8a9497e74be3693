# The storage driver follows the cloud that the cluster claims to run on; null removes a key.
apiVersion: work.open-cluster-management.io/v1alpha1
kind: ManifestWorkReplicaSet
metadata: {name: shop, namespace: default, labels: {app: shop}}
spec:
  placementRefs: [{name: all}]
  manifestWorkTemplate:
    workload:
      manifests:
      - apiVersion: v1
        kind: ConfigMap
        metadata: {name: uploads, namespace: shop}
        data: {driver: local, path: /var/uploads}
      - apiVersion: bespoke.dev/v1alpha1
        kind: OverrideSet
        metadata: {name: cloud}
        spec:
          overrides:
          - name: object-store
            resources: [{resource: configmaps, namespace: shop, name: uploads}]
            patches:
            - type: JSONMergePatch
              patch: |
                data:
                  driver: "${{ {'AWS': 's3', 'GCP': 'gcs'}[cluster.claims['platform.open-cluster-management.io']] }}"
                  bucket: uploads-${{ cluster.name }}
                  path: null
