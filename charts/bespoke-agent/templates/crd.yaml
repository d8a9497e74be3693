{{- $live := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "appliedmanifestworks.work.open-cluster-management.io" }}
{{- /* Without a cluster, as under `helm template`, every lookup is empty. */}}
{{- $missing := and (not $live) (lookup "v1" "Namespace" "" "kube-system") }}
{{- $ours := include "bespoke.owns" (dict "root" . "object" $live) }}
{{- if or (eq .Values.installCRD "Always") (and (eq .Values.installCRD "IfMissing") (or $missing $ours)) }}
{{ include "bespoke.ocmCRDs" (dict "root" . "force" true) }}
{{- end }}
