# Shows what Bespoke would do in the place of a Klusterlet's work agent, with that agent's rights and credentials.
# Set the image, the cluster's name and the Klusterlet's UID. See docs/previews.md.
apiVersion: batch/v1
kind: Job
metadata:
  name: bespoke-dry-run
  namespace: open-cluster-management-agent
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 3600
  template:
    spec:
      restartPolicy: Never
      serviceAccountName: klusterlet-work-sa
      containers:
      - name: dry-run
        image: example.com/bespoke:0.1.0
        command: [/work, agent, --dry-run, --spoke-cluster-name=CLUSTER, --agent-id=KLUSTERLET_UID]
        securityContext:
          runAsNonRoot: true
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities: {drop: [ALL]}
          seccompProfile: {type: RuntimeDefault}
        volumeMounts:
        - {name: hub, mountPath: /spoke/hub-kubeconfig, readOnly: true}
      volumes:
      - name: hub
        secret: {secretName: hub-kubeconfig-secret}
