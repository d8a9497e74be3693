{{- $role := print (include "bespoke.name" .) "-overridesets" }}
# This role is bound only in a cluster's own namespace, so that no cluster reads another's sets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "bespoke.metadata" (dict "root" . "name" $role "namespace" "") }}
rules:
- {apiGroups: [bespoke.dev], resources: [overridesets], verbs: [get, list, watch]}
- {apiGroups: [bespoke.dev], resources: [overridesets/status], verbs: [update, patch]}
{{- range .Values.clusters }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "bespoke.metadata" (dict "root" $ "name" $role "namespace" .) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ quote $role }}}
# The two groups that OCM's own bindings for a cluster name.
subjects:
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ print "system:open-cluster-management:" . | quote }}}
- {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ print "open-cluster-management:" . | quote }}}
{{- end }}
