# A good release of shop.yaml. It soaks on the canary, and then goes everywhere.
#
#   kubectl patch mwrs shop --type json --patch-file release.yaml
- op: replace
  path: /spec/manifestWorkTemplate/workload/manifests/2/spec/template/spec/containers/0/image
  value: nginx:1.28
