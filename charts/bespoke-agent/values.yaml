# This cluster's name on the hub. Required, unless `kind` is `None`.
clusterName: ""
# `Deployment`, `DaemonSet`, or `None` for RBAC and monitoring only, where a Klusterlet runs the image.
kind: Deployment
# Marks the AppliedManifestWorks that this agent may evict. Beside a Klusterlet, give its UID.
agentID: ""
# The AppliedManifestWork CRD: `IfMissing`, `Always` or `Never`. `helm template` can't see what is missing, and leaves it out.
installCRD: IfMissing

hub:
  # An existing Secret with the key `kubeconfig`, and any files that this names by relative path.
  secretName: hub-kubeconfig-secret
  # A kubeconfig, given with `--set-file`. The chart then makes a Secret of its own.
  kubeconfig: ""
  # Files that this kubeconfig names by relative path, by name.
  files: {}

rbac:
  # Create the roles and bindings below.
  create: true
  # What works may contain. The default is everything, which equals cluster-admin.
  rules:
  - apiGroups: ["*"]
    resources: ["*"]
    verbs: ["*"]
  - nonResourceURLs: ["*"]
    verbs: ["*"]
  # Existing ClusterRoles to grant as well, such as `admin`.
  clusterRoles: []
  # Grant `rules` and `clusterRoles` in these existing namespaces only. Objects are then polled, not watched.
  namespaces: []
  # Serve works that have an executor. This lets the agent impersonate every service account.
  executors: true
  # Keep the store of revisions. This lets the agent, and so works without an executor, read and write the Secrets of its own namespace.
  store: true

klusterlet:
  # With `kind: None`, the Klusterlet's name, which its service account's begins with.
  name: klusterlet
  # With `kind: None`, labels that select the pods of its work agent.
  podLabels: {app: klusterlet-manifestwork-agent}
  # With `kind: None`, add `rbac.rules` and `rbac.clusterRoles` to what OCM grants that service account.
  extendRights: false

image:
  # Nothing is published: build the image with `make image` or the Dockerfile, and name it here.
  repository: localhost/bespoke
  # By default, the chart's appVersion.
  tag: ""
  # Such as `sha256:…`. It replaces the tag.
  digest: ""
  # `Always`, `IfNotPresent` or `Never`.
  pullPolicy: IfNotPresent
  # Names of Secrets to pull it with.
  pullSecrets: []

# Pods of the Deployment. One leads and the rest stand by.
replicas: 2
# Further flags, each as `--name=value`.
extraArgs: []
# Further environment variables, as in a container.
extraEnv: []
# The container's resources. The limit leaves room for the pulls and renders of charts. Go collects garbage harder as it nears it.
resources:
  requests: {cpu: 50m, memory: 96Mi}
  limits: {memory: 1536Mi}
# The pods' priority class, such as `system-cluster-critical`.
priorityClassName: ""
# As in a pod.
nodeSelector: {kubernetes.io/os: linux}
# As in a pod.
tolerations: []
# As in a pod. Without it, replicas prefer different nodes.
affinity: {}
# Further labels of the pods.
podLabels: {}
# Further annotations of the pods.
podAnnotations: {}
# Let a drain evict only one pod of the Deployment at a time.
disruptionBudget: true

networkPolicy:
  # Give the pods a NetworkPolicy: `true`, `false`, or `Auto` for only where OCM's policies would keep Prometheus out.
  enabled: Auto
  # The peers that may read metrics. Nothing else may connect.
  metricsFrom:
  - namespaceSelector:
      matchLabels: {kubernetes.io/metadata.name: monitoring}
  # Egress rules, which must allow DNS and every API server in use. Without any, this policy leaves egress as it is.
  egress: []

metrics:
  # Add `prometheus.io/` scrape annotations, unless there is a ServiceMonitor. The pods then also serve plain HTTP on 8080.
  annotations: true
  serviceMonitor:
    # Create a ServiceMonitor for the Prometheus Operator.
    enabled: false
    # Labels by which your Prometheus selects it.
    labels: {}
    # How often to scrape.
    interval: 30s
  alerts:
    # Create a PrometheusRule from `files/alerts.yaml`.
    enabled: false
    # Labels by which your Prometheus selects it.
    labels: {}
    # Names of alerts to leave out.
    disabled: []
  dashboard:
    # Create a ConfigMap that holds `files/dashboard.json`.
    enabled: false
    # Labels by which Grafana's sidecar finds it.
    labels: {grafana_dashboard: "1"}
