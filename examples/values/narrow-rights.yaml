# Values for the bespoke-agent chart. Works may contain only these kinds, and may not have an executor.
rbac:
  executors: false
  rules:
  - apiGroups: [""]
    resources: [namespaces, configmaps, services]
    verbs: [get, list, watch, create, update, patch, delete]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [get, list, watch, create, update, patch, delete]
