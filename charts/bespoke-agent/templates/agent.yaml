{{- if ne .Values.kind "None" }}
{{- /* A rotated certificate is taken up in place; a new server or CA takes a restart. */}}
{{- $args := list "/work" "agent" (print "--spoke-cluster-name=" .Values.clusterName) "--terminate-on-files=/spoke/hub-kubeconfig/kubeconfig" }}
{{- with .Values.agentID }}{{ $args = append $args (print "--agent-id=" .) }}{{ end }}
{{- $pod := dict "root" . "args" $args "hubSecret" .Values.hub.secretName }}

{{- if .Values.hub.kubeconfig }}
{{- $_ := set $pod "hubSecret" (print (include "bespoke.name" .) "-hub") }}
{{- $_ = set $pod "annotations" (dict "checksum/hub" (toJson .Values.hub | sha256sum)) }}
apiVersion: v1
kind: Secret
{{ include "bespoke.metadata" (dict "root" . "name" $pod.hubSecret) }}
data:
  kubeconfig: {{ b64enc .Values.hub.kubeconfig | quote }}
  {{- range $name, $content := .Values.hub.files }}
  {{ quote $name }}: {{ b64enc $content | quote }}
  {{- end }}
{{- else if .Values.hub.files }}
{{- fail "hub.files goes with hub.kubeconfig, which is empty" }}
{{- end }}
---
{{ include "bespoke.workload" (dict "root" . "kind" .Values.kind "pod" (include "bespoke.pod" $pod)) }}
{{- end }}
