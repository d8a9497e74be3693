# Gives shop.yaml a policy: a cluster on which a release fails goes back to its last healthy one. Its work stays
# Degraded, so the rollout stays halted. Patch with it once, since a work may have only one policy.
#
#   kubectl patch mwrs shop --type json --patch-file rollback.yaml
- op: add
  path: /spec/manifestWorkTemplate/workload/manifests/-
  value:
    apiVersion: bespoke.dev/v1alpha1
    kind: WorkPolicy
    metadata:
      name: shop
    spec:
      rollback: OnFailure
