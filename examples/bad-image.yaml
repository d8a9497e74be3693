# A mistake in a release of shop.yaml: an image that can't be pulled. The canary's old pod keeps running
# and every object exists, yet its work is Degraded, which stops the rollout. release.yaml reverts it.
#
#   kubectl patch mwrs shop --type json --patch-file bad-image.yaml
- op: replace
  path: /spec/manifestWorkTemplate/workload/manifests/2/spec/template/spec/containers/0/image
  value: nginx:unpullable
