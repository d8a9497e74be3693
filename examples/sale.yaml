# More replicas for one cluster, at once and without touching the work. The set lives on the hub,
# in that cluster's namespace. Its rule names the cluster, the finest selector, so it wins over
# prod-size in shop.yaml.
#
#   kubectl apply -f sale.yaml
apiVersion: bespoke.dev/v1alpha1
kind: OverrideSet
metadata:
  name: sale
  namespace: prod-us
spec:
  works:
    matchLabels: {app: shop}
  overrides:
  - name: scale-up
    clusters: [prod-us]
    resources:
    - {group: apps, resource: deployments, namespace: shop, name: web}
    patches:
    - type: JSONPatch
      patch: |
        - {op: replace, path: /spec/replicas, value: 5}
