{{- if eq .Values.kind "None" }}
{{- /* The Klusterlet's pods aren't this chart's to annotate. */}}
{{ include "bespoke.monitoring" (dict "root" . "podLabels" .Values.klusterlet.podLabels "annotate" (include "bespoke.annotated" .)) }}
{{- else }}
{{ include "bespoke.monitoring" (dict "root" . "podLabels" (include "bespoke.selector" . | fromYaml)) }}
{{- end }}
{{- if .Values.metrics.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "bespoke.metadata" (dict "root" . "name" (print (include "bespoke.name" .) "-dashboard") "labels" .Values.metrics.dashboard.labels) }}
data:
  bespoke.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
