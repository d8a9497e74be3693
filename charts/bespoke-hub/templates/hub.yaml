{{- if .Values.standalone }}
{{ include "bespoke.workload" (dict "root" . "kind" "Deployment" "pod" (include "bespoke.pod" (dict "root" . "args" (list "/hub")))) }}
---
{{ include "bespoke.monitoring" (dict "root" . "podLabels" (include "bespoke.selector" . | fromYaml)) }}
{{ include "bespoke.ocmCRDs" (dict "root" .) }}
{{- end }}
