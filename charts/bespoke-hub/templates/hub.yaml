{{- if .Values.standalone }}
{{- $args := list "/hub" }}
{{- with .Values.departureGrace }}
{{- $args = append $args (print "--departure-grace=" .) }}
{{- end }}
{{ include "bespoke.workload" (dict "root" . "kind" "Deployment" "pod" (include "bespoke.pod" (dict "root" . "args" $args))) }}
---
{{ include "bespoke.monitoring" (dict "root" . "podLabels" (include "bespoke.selector" . | fromYaml)) }}
{{ include "bespoke.ocmCRDs" (dict "root" .) }}
{{- end }}
