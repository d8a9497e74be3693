# What OCM's operator runs for a Klusterlet in Default mode, with every setting that it can pass.
apiVersion: v1
kind: ServiceAccount
metadata: {name: klusterlet-work-sa, namespace: open-cluster-management-agent}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: klusterlet-work-agent, namespace: open-cluster-management-agent}
spec:
  replicas: 2
  selector:
    matchLabels: {app: klusterlet-manifestwork-agent}
  template:
    metadata:
      labels: {app: klusterlet-manifestwork-agent}
    spec:
      serviceAccountName: klusterlet-work-sa
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
      - name: klusterlet-manifestwork-agent
        image: ${IMAGE}
        args:
        - /work
        - agent
        - --spoke-cluster-name=edge
        - --workload-source-driver=kube
        - --workload-source-config=/spoke/hub-kubeconfig/kubeconfig
        - --terminate-on-files=/spoke/hub-kubeconfig/kubeconfig
        - --agent-id=0b9f6a3e-52c1-4c57-9d0e-7a41c8f2d6b5
        - --feature-gates=RawFeedbackJsonString=true
        - --kube-api-qps=50
        - --kube-api-burst=100
        - --hub-kube-api-qps=50
        - --hub-kube-api-burst=100
        - --appliedmanifestwork-eviction-grace-period=1h0m0s
        - --tls-min-version=VersionTLS12
        - --tls-cipher-suites=TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256
        - --status-sync-interval=60s
        env:
        - name: POD_NAME
          valueFrom:
            fieldRef: {fieldPath: metadata.name}
        livenessProbe:
          httpGet: {scheme: HTTPS, port: 8443, path: /healthz}
          initialDelaySeconds: 2
        readinessProbe:
          httpGet: {scheme: HTTPS, port: 8443, path: /healthz}
          initialDelaySeconds: 2
        resources:
          requests: {cpu: 2m, memory: 16Mi}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
        volumeMounts:
        - {name: hub-kubeconfig-secret, mountPath: /spoke/hub-kubeconfig, readOnly: true}
        - {name: tmpdir, mountPath: /tmp}
      volumes:
      - name: hub-kubeconfig-secret
        secret: {secretName: hub-kubeconfig-secret}
      - name: tmpdir
        emptyDir: {}
