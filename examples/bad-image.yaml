# A mistake: an image that can't be pulled. The old pod keeps running and every object exists, yet
# the work is reported as Degraded, which is what stops a rollout. Deleting the set undoes it.
#
#   kubectl apply -f bad-image.yaml
apiVersion: bespoke.dev/v1alpha1
kind: OverrideSet
metadata:
  name: bad-image
  namespace: dev
spec:
  works:
    matchLabels: {app: shop}
  overrides:
  - name: next-version
    resources:
    - {group: apps, resource: deployments, namespace: shop, name: web}
    patches:
    # The short deadline only saves waiting for the verdict.
    - type: JSONPatch
      patch: |
        - {op: replace, path: /spec/template/spec/containers/0/image, value: "nginx:unpullable"}
        - {op: add, path: /spec/progressDeadlineSeconds, value: 10}
