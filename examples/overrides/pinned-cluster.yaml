# Keeps prod-1 on an older image than replicas-by-environment.yaml gives it. The set goes in the cluster's
# namespace on the hub and takes effect at once; deleting it unpins the cluster.
#
#   kubectl bespoke render -f clusters.yaml -f replicas-by-environment.yaml -f pinned-cluster.yaml
apiVersion: bespoke.dev/v1alpha1
kind: OverrideSet
metadata: {name: pin, namespace: prod-1}
spec:
  works: {matchLabels: {app: shop}}
  overrides:
  - name: stay-on-1.26
    clusters: [prod-1] # the finest level, so that this rule comes after the fleet's
    images:
    - {from: nginx, tag: "1.26"}
