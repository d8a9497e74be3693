# During an incident, take one object over from shop.yaml. The lowest tier wins, and the shop has
# the default, 100. Deleting this work hands the object back, in place.
#
#   kubectl apply -f incident.yaml
apiVersion: work.open-cluster-management.io/v1
kind: ManifestWork
metadata:
  name: incident
  namespace: prod-eu
  labels:
    bespoke.dev/tier: "10"
spec:
  workload:
    manifests:
    - apiVersion: v1
      kind: ConfigMap
      metadata:
        name: settings
        namespace: shop
      data:
        banner: back soon
        checkout: closed
