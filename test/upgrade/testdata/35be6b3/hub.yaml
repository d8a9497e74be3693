# Recorded from the programs of 35be6b3. Don't edit.
hubHash: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356
objects:
- apiVersion: cluster.open-cluster-management.io/v1beta2
  kind: ManagedClusterSetBinding
  metadata:
    creationTimestamp: "2026-12-31T19:42:40Z"
    generation: 1
    managedFields:
    - apiVersion: cluster.open-cluster-management.io/v1beta2
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:clusterSet: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-31T19:42:40Z"
    name: global
    namespace: default
    resourceVersion: "691"
    uid: a2a932d8-c2db-4d51-998b-aed0eff066e7
  spec:
    clusterSet: global
- apiVersion: cluster.open-cluster-management.io/v1beta1
  kind: Placement
  metadata:
    creationTimestamp: "2026-12-31T19:42:40Z"
    generation: 1
    managedFields:
    - apiVersion: cluster.open-cluster-management.io/v1beta1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:decisionStrategy:
            f:groupStrategy:
              f:decisionGroups: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-31T19:42:40Z"
    - apiVersion: cluster.open-cluster-management.io/v1beta1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:conditions:
            .: {}
            k:{"type":"PlacementMisconfigured"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"PlacementSatisfied"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:decisionGroups: {}
          f:numberOfSelectedClusters: {}
      manager: bespoke-hub
      operation: Update
      subresource: status
      time: "2026-12-31T19:42:42Z"
    name: fleet
    namespace: default
    resourceVersion: "765"
    uid: 15dd0d8c-81c0-4444-93e9-ddb0d411aa4d
  spec:
    decisionStrategy:
      groupStrategy:
        clustersPerDecisionGroup: 100%
        decisionGroups:
        - groupClusterSelector:
            labelSelector:
              matchLabels:
                ring: canary
          groupName: canary
    scoreRateLimit: 1m
    sortBy: ClusterName
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T19:42:41Z"
      message: 'Clusters selected: 2'
      observedGeneration: 1
      reason: AllDecisionsScheduled
      status: "True"
      type: PlacementSatisfied
    - lastTransitionTime: "2026-12-31T19:42:41Z"
      message: This hub implements every field that is set
      observedGeneration: 1
      reason: Succeedconfigured
      status: "False"
      type: PlacementMisconfigured
    decisionGroups:
    - clusterCount: 1
      decisionGroupIndex: 0
      decisionGroupName: canary
      decisions:
      - fleet-decision-1
    - clusterCount: 1
      decisionGroupIndex: 1
      decisionGroupName: ""
      decisions:
      - fleet-decision-2
    numberOfSelectedClusters: 2
- apiVersion: cluster.open-cluster-management.io/v1beta1
  kind: PlacementDecision
  metadata:
    creationTimestamp: "2026-12-31T19:42:41Z"
    generation: 1
    labels:
      cluster.open-cluster-management.io/decision-group-index: "0"
      cluster.open-cluster-management.io/decision-group-name: canary
      cluster.open-cluster-management.io/placement: fleet
    managedFields:
    - apiVersion: cluster.open-cluster-management.io/v1beta1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            .: {}
            f:cluster.open-cluster-management.io/decision-group-index: {}
            f:cluster.open-cluster-management.io/decision-group-name: {}
            f:cluster.open-cluster-management.io/placement: {}
          f:ownerReferences:
            .: {}
            k:{"uid":"15dd0d8c-81c0-4444-93e9-ddb0d411aa4d"}: {}
      manager: bespoke-hub
      operation: Update
      time: "2026-12-31T19:42:41Z"
    - apiVersion: cluster.open-cluster-management.io/v1beta1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:decisions: {}
      manager: bespoke-hub
      operation: Update
      subresource: status
      time: "2026-12-31T19:42:41Z"
    name: fleet-decision-1
    namespace: default
    ownerReferences:
    - apiVersion: cluster.open-cluster-management.io/v1beta1
      controller: true
      kind: Placement
      name: fleet
      uid: 15dd0d8c-81c0-4444-93e9-ddb0d411aa4d
    resourceVersion: "761"
    uid: bd3c57aa-f06a-47e8-8d9e-03b230a6508f
  status:
    decisions:
    - clusterName: canary
      reason: ""
- apiVersion: cluster.open-cluster-management.io/v1beta1
  kind: PlacementDecision
  metadata:
    creationTimestamp: "2026-12-31T19:42:41Z"
    generation: 1
    labels:
      cluster.open-cluster-management.io/decision-group-index: "1"
      cluster.open-cluster-management.io/decision-group-name: ""
      cluster.open-cluster-management.io/placement: fleet
    managedFields:
    - apiVersion: cluster.open-cluster-management.io/v1beta1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            .: {}
            f:cluster.open-cluster-management.io/decision-group-index: {}
            f:cluster.open-cluster-management.io/decision-group-name: {}
            f:cluster.open-cluster-management.io/placement: {}
          f:ownerReferences:
            .: {}
            k:{"uid":"15dd0d8c-81c0-4444-93e9-ddb0d411aa4d"}: {}
      manager: bespoke-hub
      operation: Update
      time: "2026-12-31T19:42:41Z"
    - apiVersion: cluster.open-cluster-management.io/v1beta1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:decisions: {}
      manager: bespoke-hub
      operation: Update
      subresource: status
      time: "2026-12-31T19:42:41Z"
    name: fleet-decision-2
    namespace: default
    ownerReferences:
    - apiVersion: cluster.open-cluster-management.io/v1beta1
      controller: true
      kind: Placement
      name: fleet
      uid: 15dd0d8c-81c0-4444-93e9-ddb0d411aa4d
    resourceVersion: "756"
    uid: 67a68641-f1d4-456e-96b3-ba0d5f78bc21
  status:
    decisions:
    - clusterName: prod
      reason: ""
- apiVersion: work.open-cluster-management.io/v1alpha1
  kind: ManifestWorkReplicaSet
  metadata:
    creationTimestamp: "2026-12-31T19:42:40Z"
    finalizers:
    - work.open-cluster-management.io/manifest-work-cleanup
    generation: 2
    labels:
      app: shop
    managedFields:
    - apiVersion: work.open-cluster-management.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:app: {}
        f:spec:
          f:manifestWorkTemplate:
            f:workload:
              f:manifests: {}
          f:placementRefs: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-31T19:42:44Z"
    - apiVersion: work.open-cluster-management.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:finalizers:
            .: {}
            v:"work.open-cluster-management.io/manifest-work-cleanup": {}
      manager: bespoke-hub
      operation: Update
      time: "2026-12-31T19:42:41Z"
    - apiVersion: work.open-cluster-management.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:conditions:
            .: {}
            k:{"type":"ManifestworkApplied"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"PlacementRolledOut"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"PlacementVerified"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:placementSummary: {}
          f:summary:
            .: {}
            f:applied: {}
            f:available: {}
            f:degraded: {}
            f:desiredTotal: {}
            f:progressing: {}
            f:total: {}
            f:updated: {}
      manager: bespoke-hub
      operation: Update
      subresource: status
      time: "2026-12-31T19:42:45Z"
    name: shop
    namespace: default
    resourceVersion: "954"
    uid: 991198be-db2f-4b5f-ad9a-dd0f42651df2
  spec:
    cascadeDeletionPolicy: Background
    manifestWorkTemplate:
      workload:
        manifests:
        - apiVersion: v1
          kind: Namespace
          metadata:
            name: shop
        - apiVersion: v1
          data:
            debug: "false"
          kind: ConfigMap
          metadata:
            name: settings
            namespace: shop
        - apiVersion: v1
          kind: Secret
          metadata:
            name: keys
            namespace: shop
          stringData:
            stated: example
        - apiVersion: apps/v1
          kind: Deployment
          metadata:
            name: web
            namespace: shop
          spec:
            replicas: 1
            selector:
              matchLabels:
                app: web
            template:
              metadata:
                labels:
                  app: web
              spec:
                containers:
                - envFrom:
                  - configMapRef:
                      name: settings
                  - secretRef:
                      name: keys
                  image: web:2
                  name: web
        - apiVersion: bespoke.dev/v1alpha1
          kind: OverrideSet
          metadata:
            name: shop
          spec:
            overrides:
            - clusterSelector:
                matchLabels:
                  ring: canary
              name: debug
              patches:
              - patch: 'data: {debug: "true"}'
                type: JSONMergePatch
              resources:
              - name: settings
                namespace: shop
                resource: configmaps
    placementRefs:
    - name: fleet
      rolloutStrategy:
        progressive:
          mandatoryDecisionGroups:
          - groupName: canary
          maxFailures: 0
          minSuccessTime: 1h
          progressDeadline: 1h
        type: Progressive
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T19:42:42Z"
      message: 'Clusters selected: 2'
      observedGeneration: 2
      reason: AsExpected
      status: "True"
      type: PlacementVerified
    - lastTransitionTime: "2026-12-31T19:42:44Z"
      message: Placement fleet is rolling out. canary (Soaking until 2026-12-31T20:42:45Z)
      observedGeneration: 2
      reason: Progressing
      status: "False"
      type: PlacementRolledOut
    - lastTransitionTime: "2026-12-31T19:42:44Z"
      message: Revision a8637657bd7f is applied and available on 1 of 2 clusters
      observedGeneration: 2
      reason: Processing
      status: "False"
      type: ManifestworkApplied
    placementSummary:
    - availableDecisionGroups: 1/2
      name: fleet
      summary:
        applied: 2
        available: 2
        degraded: 0
        desiredTotal: 2
        progressing: 0
        total: 2
        updated: 1
    summary:
      applied: 2
      available: 2
      degraded: 0
      desiredTotal: 2
      progressing: 0
      total: 2
      updated: 1
- apiVersion: work.open-cluster-management.io/v1
  kind: ManifestWork
  metadata:
    creationTimestamp: "2026-12-31T19:42:41Z"
    finalizers:
    - cluster.open-cluster-management.io/manifest-work-cleanup
    generation: 1
    managedFields:
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:workload:
            f:manifests: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-31T19:42:41Z"
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:finalizers:
            .: {}
            v:"cluster.open-cluster-management.io/manifest-work-cleanup": {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:41Z"
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:conditions:
            .: {}
            k:{"type":"Applied"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Available"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Conflict"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Progressing"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:resourceStatus:
            .: {}
            f:manifests: {}
      manager: work-agent
      operation: Update
      subresource: status
      time: "2026-12-31T19:42:42Z"
    name: bundles
    namespace: canary
    resourceVersion: "764"
    uid: 43660b01-059b-4113-8fbe-86d039c2b896
  spec:
    workload:
      manifests:
      - apiVersion: bespoke.dev/v1alpha1
        kind: Bundle
        metadata:
          name: base
        spec:
          gzip: H4sIAAAAAAACA52NMQ4CMQwE+7zCDyAFbVpqKOmXOx+yiJ0osQCB7u9cARISiIJ2tLODKntuXYolOq/DSWxMtINyrxg4KDtGOBLdbYGJaoZPpekcYowB3+xNsUmOW9RPO4uK9xXZK/B++Fx2uS24K3L+L3KAGbffEeerJ7pwHoryHB44tMqcBgEAAA==
      - apiVersion: bespoke.dev/v1alpha1
        kind: Bundle
        metadata:
          name: overlay
        spec:
          manifests: |-
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "limits", "namespace": "platform"}, "data": {"size": "large"}}
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "extra", "namespace": "platform"}, "data": {"from": "overlay"}}
          tier: 50
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T19:42:41Z"
      message: Apply manifest work complete
      observedGeneration: 1
      reason: AppliedManifestWorkComplete
      status: "True"
      type: Applied
    - lastTransitionTime: "2026-12-31T19:42:41Z"
      message: All resources are available
      observedGeneration: 1
      reason: ResourcesAvailable
      status: "True"
      type: Available
    - lastTransitionTime: "2026-12-31T19:42:41Z"
      message: All resources are healthy
      observedGeneration: 1
      reason: Completed
      status: "False"
      type: Progressing
    - lastTransitionTime: "2026-12-31T19:42:41Z"
      message: configmaps platform/banner is held by work incident at tier 10; this
        work has tier 100
      observedGeneration: 1
      reason: Outranked
      status: "True"
      type: Conflict
    resourceStatus:
      manifests:
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:41Z"
          message: a Bundle, whose manifests are applied
          observedGeneration: 1
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:41Z"
          message: All that the manifest yields is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:41Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        resourceMeta:
          group: bespoke.dev
          kind: Bundle
          name: base
          namespace: ""
          ordinal: 0
          resource: ""
          version: v1alpha1
        statusFeedback: {}
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:41Z"
          message: configmaps platform/banner is held by work incident at tier 10;
            this work has tier 100
          observedGeneration: 1
          reason: Outranked
          status: "False"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:41Z"
          message: Resource is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:41Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        resourceMeta:
          group: ""
          kind: ConfigMap
          name: banner
          namespace: platform
          ordinal: 0
          resource: configmaps
          version: v1
        statusFeedback: {}
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:41Z"
          message: a Bundle, whose manifests are applied
          observedGeneration: 1
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:41Z"
          message: All that the manifest yields is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:41Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        resourceMeta:
          group: bespoke.dev
          kind: Bundle
          name: overlay
          namespace: ""
          ordinal: 1
          resource: ""
          version: v1alpha1
        statusFeedback: {}
- apiVersion: work.open-cluster-management.io/v1
  kind: ManifestWork
  metadata:
    creationTimestamp: "2026-12-31T19:42:41Z"
    finalizers:
    - cluster.open-cluster-management.io/manifest-work-cleanup
    generation: 2
    managedFields:
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:workload:
            f:manifests: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-31T19:42:44Z"
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:finalizers:
            .: {}
            v:"cluster.open-cluster-management.io/manifest-work-cleanup": {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:41Z"
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:conditions:
            .: {}
            k:{"type":"Applied"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Available"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Progressing"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:resourceStatus:
            .: {}
            f:manifests: {}
      manager: work-agent
      operation: Update
      subresource: status
      time: "2026-12-31T19:42:44Z"
    name: dropped
    namespace: canary
    resourceVersion: "925"
    uid: 358a13aa-0559-4c99-9b82-dde2d3b7d6a3
  spec:
    workload:
      manifests:
      - apiVersion: v1
        kind: Namespace
        metadata:
          name: dropped
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T19:42:42Z"
      message: Apply manifest work complete
      observedGeneration: 2
      reason: AppliedManifestWorkComplete
      status: "True"
      type: Applied
    - lastTransitionTime: "2026-12-31T19:42:42Z"
      message: All resources are available
      observedGeneration: 2
      reason: ResourcesAvailable
      status: "True"
      type: Available
    - lastTransitionTime: "2026-12-31T19:42:45Z"
      message: All resources are healthy; persistentvolumeclaims dropped/data was
        dropped and is deleted at 2026-12-31T19:43:45Z, unless a work claims it
      observedGeneration: 2
      reason: Completed
      status: "False"
      type: Progressing
    resourceStatus:
      manifests:
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:44Z"
          message: Apply manifest complete
          observedGeneration: 2
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:42Z"
          message: Resource is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:42Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        resourceMeta:
          group: ""
          kind: Namespace
          name: dropped
          namespace: ""
          ordinal: 0
          resource: namespaces
          version: v1
        statusFeedback: {}
- apiVersion: work.open-cluster-management.io/v1
  kind: ManifestWork
  metadata:
    creationTimestamp: "2026-12-31T19:42:41Z"
    finalizers:
    - cluster.open-cluster-management.io/manifest-work-cleanup
    generation: 2
    managedFields:
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:workload:
            f:manifests: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-31T19:42:44Z"
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:finalizers:
            .: {}
            v:"cluster.open-cluster-management.io/manifest-work-cleanup": {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:41Z"
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:conditions:
            .: {}
            k:{"type":"Applied"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Available"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Degraded"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"OverridesApplied"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Progressing"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:resourceStatus:
            .: {}
            f:manifests: {}
      manager: work-agent
      operation: Update
      subresource: status
      time: "2026-12-31T19:42:44Z"
    name: held
    namespace: canary
    resourceVersion: "924"
    uid: a8b93822-9125-462f-911f-b7bb2472ce60
  spec:
    workload:
      manifests:
      - apiVersion: v1
        kind: Namespace
        metadata:
          name: held
      - apiVersion: v1
        data:
          revision: second
        kind: ConfigMap
        metadata:
          name: current
          namespace: held
      - apiVersion: bespoke.dev/v1alpha1
        kind: OverrideSet
        metadata:
          name: held
        spec:
          overrides:
          - name: typo
            patches:
            - patch: '[{op: replace, path: /data/revisoin, value: third}]'
              type: JSONPatch
            resources:
            - name: current
              namespace: held
              resource: configmaps
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T19:42:44Z"
      message: 'set held, rule typo, patch 1: configmaps held/current has no /data/revisoin'
      observedGeneration: 2
      reason: AppliedManifestWorkFailed
      status: "False"
      type: Applied
    - lastTransitionTime: "2026-12-31T19:42:41Z"
      message: All resources are available
      observedGeneration: 2
      reason: ResourcesAvailable
      status: "True"
      type: Available
    - lastTransitionTime: "2026-12-31T19:42:44Z"
      message: 'set held, rule typo, patch 1: configmaps held/current has no /data/revisoin'
      observedGeneration: 2
      reason: Failed
      status: "True"
      type: Progressing
    - lastTransitionTime: "2026-12-31T19:42:44Z"
      message: 'set held, rule typo, patch 1: configmaps held/current has no /data/revisoin'
      observedGeneration: 2
      reason: Failed
      status: "True"
      type: Degraded
    - lastTransitionTime: "2026-12-31T19:42:44Z"
      message: 'set held, rule typo, patch 1: configmaps held/current has no /data/revisoin'
      observedGeneration: 2
      reason: OverrideFailed
      status: "False"
      type: OverridesApplied
    resourceStatus:
      manifests:
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:41Z"
          message: Apply manifest complete
          observedGeneration: 1
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:41Z"
          message: Resource is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:41Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        resourceMeta:
          group: ""
          kind: Namespace
          name: held
          namespace: ""
          ordinal: 0
          resource: namespaces
          version: v1
        statusFeedback: {}
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:41Z"
          message: Apply manifest complete
          observedGeneration: 1
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:41Z"
          message: Resource is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:41Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        resourceMeta:
          group: ""
          kind: ConfigMap
          name: current
          namespace: held
          ordinal: 1
          resource: configmaps
          version: v1
        statusFeedback: {}
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:41Z"
          message: Apply manifest complete
          observedGeneration: 1
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:41Z"
          message: Resource is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:41Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        resourceMeta:
          group: ""
          kind: ConfigMap
          name: obsolete
          namespace: held
          ordinal: 2
          resource: configmaps
          version: v1
        statusFeedback: {}
- apiVersion: work.open-cluster-management.io/v1
  kind: ManifestWork
  metadata:
    creationTimestamp: "2026-12-31T19:42:41Z"
    finalizers:
    - cluster.open-cluster-management.io/manifest-work-cleanup
    generation: 1
    labels:
      bespoke.dev/tier: "10"
    managedFields:
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            f:bespoke.dev/tier: {}
        f:spec:
          f:workload:
            f:manifests: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-31T19:42:41Z"
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:finalizers:
            .: {}
            v:"cluster.open-cluster-management.io/manifest-work-cleanup": {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:41Z"
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:conditions:
            .: {}
            k:{"type":"Applied"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Available"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Progressing"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:resourceStatus:
            .: {}
            f:manifests: {}
      manager: work-agent
      operation: Update
      subresource: status
      time: "2026-12-31T19:42:41Z"
    name: incident
    namespace: canary
    resourceVersion: "742"
    uid: 6c8b3d1d-14ca-4bd6-ac82-929f1a6fcd6b
  spec:
    workload:
      manifests:
      - apiVersion: v1
        data:
          text: back soon
        kind: ConfigMap
        metadata:
          name: banner
          namespace: platform
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T19:42:41Z"
      message: Apply manifest work complete
      observedGeneration: 1
      reason: AppliedManifestWorkComplete
      status: "True"
      type: Applied
    - lastTransitionTime: "2026-12-31T19:42:41Z"
      message: All resources are available
      observedGeneration: 1
      reason: ResourcesAvailable
      status: "True"
      type: Available
    - lastTransitionTime: "2026-12-31T19:42:41Z"
      message: All resources are healthy
      observedGeneration: 1
      reason: Completed
      status: "False"
      type: Progressing
    resourceStatus:
      manifests:
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:41Z"
          message: Apply manifest complete
          observedGeneration: 1
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:41Z"
          message: Resource is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:41Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        resourceMeta:
          group: ""
          kind: ConfigMap
          name: banner
          namespace: platform
          ordinal: 0
          resource: configmaps
          version: v1
        statusFeedback: {}
- apiVersion: work.open-cluster-management.io/v1
  kind: ManifestWork
  metadata:
    creationTimestamp: "2026-12-31T19:42:41Z"
    finalizers:
    - cluster.open-cluster-management.io/manifest-work-cleanup
    generation: 1
    managedFields:
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:workload:
            f:manifests: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-31T19:42:41Z"
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:finalizers:
            .: {}
            v:"cluster.open-cluster-management.io/manifest-work-cleanup": {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:41Z"
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:conditions:
            .: {}
            k:{"type":"Applied"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Available"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Progressing"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:resourceStatus:
            .: {}
            f:manifests: {}
      manager: work-agent
      operation: Update
      subresource: status
      time: "2026-12-31T19:42:43Z"
    name: jobs
    namespace: canary
    resourceVersion: "860"
    uid: a215843b-f1dd-4d41-92ae-d7d616155dc7
  spec:
    workload:
      manifests:
      - apiVersion: v1
        kind: Namespace
        metadata:
          name: jobs
      - apiVersion: batch/v1
        kind: Job
        metadata:
          name: migrate
          namespace: jobs
        spec:
          template:
            spec:
              containers:
              - image: migrate:1
                name: run
              restartPolicy: Never
          ttlSecondsAfterFinished: 1
      - apiVersion: batch/v1
        kind: Job
        metadata:
          name: seed
          namespace: jobs
        spec:
          template:
            spec:
              containers:
              - image: seed:1
                name: run
              restartPolicy: Never
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T19:42:41Z"
      message: Apply manifest work complete
      observedGeneration: 1
      reason: AppliedManifestWorkComplete
      status: "True"
      type: Applied
    - lastTransitionTime: "2026-12-31T19:42:41Z"
      message: All resources are available
      observedGeneration: 1
      reason: ResourcesAvailable
      status: "True"
      type: Available
    - lastTransitionTime: "2026-12-31T19:42:43Z"
      message: All resources are healthy
      observedGeneration: 1
      reason: Completed
      status: "False"
      type: Progressing
    resourceStatus:
      manifests:
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:41Z"
          message: Apply manifest complete
          observedGeneration: 1
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:41Z"
          message: Resource is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:41Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        resourceMeta:
          group: ""
          kind: Namespace
          name: jobs
          namespace: ""
          ordinal: 0
          resource: namespaces
          version: v1
        statusFeedback: {}
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:41Z"
          message: Apply manifest complete
          observedGeneration: 1
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:41Z"
          message: Resource is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:41Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        - lastTransitionTime: "2026-12-31T19:42:43Z"
          message: ""
          observedGeneration: 1
          reason: Completed
          status: "False"
          type: Progressing
        resourceMeta:
          group: batch
          kind: Job
          name: migrate
          namespace: jobs
          ordinal: 1
          resource: jobs
          version: v1
        statusFeedback: {}
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:41Z"
          message: Apply manifest complete
          observedGeneration: 1
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:41Z"
          message: Resource is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:41Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        - lastTransitionTime: "2026-12-31T19:42:43Z"
          message: ""
          observedGeneration: 1
          reason: Completed
          status: "False"
          type: Progressing
        resourceMeta:
          group: batch
          kind: Job
          name: seed
          namespace: jobs
          ordinal: 2
          resource: jobs
          version: v1
        statusFeedback: {}
- apiVersion: work.open-cluster-management.io/v1
  kind: ManifestWork
  metadata:
    creationTimestamp: "2026-12-31T19:42:40Z"
    finalizers:
    - cluster.open-cluster-management.io/manifest-work-cleanup
    generation: 1
    managedFields:
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:workload:
            f:manifests: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-31T19:42:40Z"
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:finalizers:
            .: {}
            v:"cluster.open-cluster-management.io/manifest-work-cleanup": {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:41Z"
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:conditions:
            .: {}
            k:{"type":"Applied"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Available"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"OverridesApplied"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Progressing"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:resourceStatus:
            .: {}
            f:manifests: {}
      manager: work-agent
      operation: Update
      subresource: status
      time: "2026-12-31T19:42:43Z"
    name: pools
    namespace: canary
    resourceVersion: "859"
    uid: 2da65c87-fc22-424e-bc99-218a66014e6a
  spec:
    workload:
      manifests:
      - apiVersion: v1
        kind: Namespace
        metadata:
          name: pools
      - apiVersion: apps/v1
        kind: StatefulSet
        metadata:
          name: db
          namespace: pools
        spec:
          selector:
            matchLabels:
              app: db
          template:
            metadata:
              labels:
                app: db
            spec:
              containers:
              - image: db:1
                name: db
          volumeClaimTemplates:
          - metadata:
              name: data
            spec:
              accessModes:
              - ReadWriteOnce
              resources:
                requests:
                  storage: 1Gi
      - apiVersion: bespoke.dev/v1alpha1
        kind: OverrideSet
        metadata:
          name: pools
        spec:
          overrides:
          - name: split
            nodePools:
            - name: blue
              nodeSelector:
                pool: m6
              replicas: 1
            - name: green
              nodeSelector:
                pool: m7
              replicas: 1
            resources:
            - group: apps
              name: db
              namespace: pools
              resource: statefulsets
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T19:42:42Z"
      message: Apply manifest work complete
      observedGeneration: 1
      reason: AppliedManifestWorkComplete
      status: "True"
      type: Applied
    - lastTransitionTime: "2026-12-31T19:42:42Z"
      message: All resources are available
      observedGeneration: 1
      reason: ResourcesAvailable
      status: "True"
      type: Available
    - lastTransitionTime: "2026-12-31T19:42:43Z"
      message: All resources are healthy
      observedGeneration: 1
      reason: Completed
      status: "False"
      type: Progressing
    - lastTransitionTime: "2026-12-31T19:42:42Z"
      message: Applied pools/split
      observedGeneration: 1
      reason: OverridesApplied
      status: "True"
      type: OverridesApplied
    resourceStatus:
      manifests:
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:42Z"
          message: Apply manifest complete
          observedGeneration: 1
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:42Z"
          message: Resource is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:42Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        resourceMeta:
          group: ""
          kind: Namespace
          name: pools
          namespace: ""
          ordinal: 0
          resource: namespaces
          version: v1
        statusFeedback: {}
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:42Z"
          message: split by set pools, rule split into the node pools blue, green
          observedGeneration: 1
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:42Z"
          message: All that the manifest yields is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:42Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        resourceMeta:
          group: apps
          kind: StatefulSet
          name: db
          namespace: pools
          ordinal: 1
          resource: statefulsets
          version: v1
        statusFeedback: {}
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:42Z"
          message: Apply manifest complete
          observedGeneration: 1
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:42Z"
          message: Resource is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:42Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        - lastTransitionTime: "2026-12-31T19:42:43Z"
          message: ""
          observedGeneration: 1
          reason: Completed
          status: "False"
          type: Progressing
        resourceMeta:
          group: apps
          kind: StatefulSet
          name: db-blue
          namespace: pools
          ordinal: 1
          resource: statefulsets
          version: v1
        statusFeedback: {}
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:42Z"
          message: Apply manifest complete
          observedGeneration: 1
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:42Z"
          message: Resource is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:42Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        - lastTransitionTime: "2026-12-31T19:42:43Z"
          message: ""
          observedGeneration: 1
          reason: Completed
          status: "False"
          type: Progressing
        resourceMeta:
          group: apps
          kind: StatefulSet
          name: db-green
          namespace: pools
          ordinal: 1
          resource: statefulsets
          version: v1
        statusFeedback: {}
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:42Z"
          message: an override set, which the agent reads and doesn't apply
          observedGeneration: 1
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:42Z"
          message: All that the manifest yields is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:42Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        resourceMeta:
          group: bespoke.dev
          kind: OverrideSet
          name: pools
          namespace: ""
          ordinal: 2
          resource: ""
          version: v1alpha1
        statusFeedback: {}
- apiVersion: work.open-cluster-management.io/v1
  kind: ManifestWork
  metadata:
    annotations:
      bespoke.dev/rollout: '{"revision":"a8637657bd7f","generation":2,"labels":["app"],"healthy":"2/1798746165","since":"2026-12-31T19:42:45.686055798Z"}'
    creationTimestamp: "2026-12-31T19:42:42Z"
    finalizers:
    - cluster.open-cluster-management.io/manifest-work-cleanup
    generation: 2
    labels:
      app: shop
      work.open-cluster-management.io/manifestworkreplicaset: default.shop
      work.open-cluster-management.io/placementname: fleet
    managedFields:
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:finalizers:
            .: {}
            v:"cluster.open-cluster-management.io/manifest-work-cleanup": {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:42Z"
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:bespoke.dev/rollout: {}
          f:labels:
            .: {}
            f:app: {}
            f:work.open-cluster-management.io/manifestworkreplicaset: {}
            f:work.open-cluster-management.io/placementname: {}
        f:spec:
          .: {}
          f:workload:
            .: {}
            f:manifests: {}
      manager: bespoke-hub
      operation: Update
      time: "2026-12-31T19:42:45Z"
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:conditions:
            .: {}
            k:{"type":"Applied"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Available"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"OverridesApplied"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Progressing"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:resourceStatus:
            .: {}
            f:manifests: {}
      manager: work-agent
      operation: Update
      subresource: status
      time: "2026-12-31T19:42:45Z"
    name: shop-43da12fdb356
    namespace: canary
    resourceVersion: "953"
    uid: 1ca06486-2266-4756-ba4e-6ce0b3cc6c4d
  spec:
    workload:
      manifests:
      - apiVersion: v1
        kind: Namespace
        metadata:
          name: shop
      - apiVersion: v1
        data:
          debug: "false"
        kind: ConfigMap
        metadata:
          name: settings
          namespace: shop
      - apiVersion: v1
        kind: Secret
        metadata:
          name: keys
          namespace: shop
        stringData:
          stated: example
      - apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: web
          namespace: shop
        spec:
          replicas: 1
          selector:
            matchLabels:
              app: web
          template:
            metadata:
              labels:
                app: web
            spec:
              containers:
              - envFrom:
                - configMapRef:
                    name: settings
                - secretRef:
                    name: keys
                image: web:2
                name: web
      - apiVersion: bespoke.dev/v1alpha1
        kind: OverrideSet
        metadata:
          name: shop
        spec:
          overrides:
          - clusterSelector:
              matchLabels:
                ring: canary
            name: debug
            patches:
            - patch: 'data: {debug: "true"}'
              type: JSONMergePatch
            resources:
            - name: settings
              namespace: shop
              resource: configmaps
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T19:42:42Z"
      message: Apply manifest work complete
      observedGeneration: 2
      reason: AppliedManifestWorkComplete
      status: "True"
      type: Applied
    - lastTransitionTime: "2026-12-31T19:42:42Z"
      message: All resources are available
      observedGeneration: 2
      reason: ResourcesAvailable
      status: "True"
      type: Available
    - lastTransitionTime: "2026-12-31T19:42:45Z"
      message: All resources are healthy
      observedGeneration: 2
      reason: Completed
      status: "False"
      type: Progressing
    - lastTransitionTime: "2026-12-31T19:42:42Z"
      message: Applied shop/debug
      observedGeneration: 2
      reason: OverridesApplied
      status: "True"
      type: OverridesApplied
    resourceStatus:
      manifests:
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:45Z"
          message: Apply manifest complete
          observedGeneration: 2
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:42Z"
          message: Resource is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:42Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        resourceMeta:
          group: ""
          kind: Namespace
          name: shop
          namespace: ""
          ordinal: 0
          resource: namespaces
          version: v1
        statusFeedback: {}
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:45Z"
          message: Apply manifest complete
          observedGeneration: 2
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:42Z"
          message: Resource is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:42Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        resourceMeta:
          group: ""
          kind: ConfigMap
          name: settings
          namespace: shop
          ordinal: 1
          resource: configmaps
          version: v1
        statusFeedback: {}
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:45Z"
          message: Apply manifest complete
          observedGeneration: 2
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:42Z"
          message: Resource is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:42Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        resourceMeta:
          group: ""
          kind: Secret
          name: keys
          namespace: shop
          ordinal: 2
          resource: secrets
          version: v1
        statusFeedback: {}
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:45Z"
          message: Apply manifest complete
          observedGeneration: 2
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:42Z"
          message: Resource is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:42Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        - lastTransitionTime: "2026-12-31T19:42:45Z"
          message: ""
          observedGeneration: 2
          reason: Completed
          status: "False"
          type: Progressing
        resourceMeta:
          group: apps
          kind: Deployment
          name: web
          namespace: shop
          ordinal: 3
          resource: deployments
          version: v1
        statusFeedback: {}
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:45Z"
          message: an override set, which the agent reads and doesn't apply
          observedGeneration: 2
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:42Z"
          message: All that the manifest yields is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:42Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        resourceMeta:
          group: bespoke.dev
          kind: OverrideSet
          name: shop
          namespace: ""
          ordinal: 4
          resource: ""
          version: v1alpha1
        statusFeedback: {}
- apiVersion: work.open-cluster-management.io/v1
  kind: ManifestWork
  metadata:
    creationTimestamp: "2026-12-31T19:42:41Z"
    finalizers:
    - cluster.open-cluster-management.io/manifest-work-cleanup
    generation: 1
    managedFields:
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:deleteOption:
            f:propagationPolicy: {}
            f:selectivelyOrphans:
              f:orphaningRules: {}
          f:manifestConfigs: {}
          f:workload:
            f:manifests: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-31T19:42:41Z"
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:finalizers:
            .: {}
            v:"cluster.open-cluster-management.io/manifest-work-cleanup": {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:41Z"
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:conditions:
            .: {}
            k:{"type":"Applied"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Available"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Progressing"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:resourceStatus:
            .: {}
            f:manifests: {}
      manager: work-agent
      operation: Update
      subresource: status
      time: "2026-12-31T19:42:44Z"
    name: strategies
    namespace: canary
    resourceVersion: "908"
    uid: 6fea2169-3afc-4492-82d7-f7233034d6c3
  spec:
    deleteOption:
      propagationPolicy: SelectivelyOrphan
      selectivelyOrphans:
        orphaningRules:
        - name: orphaned
          namespace: default
          resource: configmaps
    manifestConfigs:
    - feedbackScrapeType: Poll
      resourceIdentifier:
        name: once
        namespace: strategies
        resource: configmaps
      updateStrategy:
        type: CreateOnly
    - feedbackScrapeType: Poll
      resourceIdentifier:
        group: apps
        name: api
        namespace: strategies
        resource: deployments
      updateStrategy:
        type: ServerSideApply
    workload:
      manifests:
      - apiVersion: v1
        kind: Namespace
        metadata:
          name: strategies
      - apiVersion: v1
        data:
          by: work
        kind: ConfigMap
        metadata:
          name: once
          namespace: strategies
      - apiVersion: v1
        data:
          by: work
        kind: ConfigMap
        metadata:
          name: orphaned
          namespace: default
      - apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata:
          name: widgets.example.com
        spec:
          group: example.com
          names:
            kind: Widget
            plural: widgets
          scope: Namespaced
          versions:
          - name: v1
            schema:
              openAPIV3Schema:
                type: object
                x-kubernetes-preserve-unknown-fields: true
            served: true
            storage: true
      - apiVersion: example.com/v1
        kind: Widget
        metadata:
          name: gear
          namespace: strategies
        spec:
          teeth: 12
      - apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: api
          namespace: strategies
        spec:
          selector:
            matchLabels:
              app: api
          template:
            metadata:
              labels:
                app: api
            spec:
              containers:
              - envFrom:
                - configMapRef:
                    name: once
                image: api:1
                name: api
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T19:42:44Z"
      message: Apply manifest work complete
      observedGeneration: 1
      reason: AppliedManifestWorkComplete
      status: "True"
      type: Applied
    - lastTransitionTime: "2026-12-31T19:42:44Z"
      message: All resources are available
      observedGeneration: 1
      reason: ResourcesAvailable
      status: "True"
      type: Available
    - lastTransitionTime: "2026-12-31T19:42:44Z"
      message: All resources are healthy
      observedGeneration: 1
      reason: Completed
      status: "False"
      type: Progressing
    resourceStatus:
      manifests:
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:44Z"
          message: Apply manifest complete
          observedGeneration: 1
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:44Z"
          message: Resource is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:44Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        resourceMeta:
          group: ""
          kind: Namespace
          name: strategies
          namespace: ""
          ordinal: 0
          resource: namespaces
          version: v1
        statusFeedback: {}
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:44Z"
          message: Apply manifest complete
          observedGeneration: 1
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:44Z"
          message: Resource is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:44Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        resourceMeta:
          group: ""
          kind: ConfigMap
          name: once
          namespace: strategies
          ordinal: 1
          resource: configmaps
          version: v1
        statusFeedback: {}
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:44Z"
          message: Apply manifest complete
          observedGeneration: 1
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:44Z"
          message: Resource is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:44Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        resourceMeta:
          group: ""
          kind: ConfigMap
          name: orphaned
          namespace: default
          ordinal: 2
          resource: configmaps
          version: v1
        statusFeedback: {}
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:44Z"
          message: Apply manifest complete
          observedGeneration: 1
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:44Z"
          message: Resource is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:44Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        resourceMeta:
          group: apiextensions.k8s.io
          kind: CustomResourceDefinition
          name: widgets.example.com
          namespace: ""
          ordinal: 3
          resource: customresourcedefinitions
          version: v1
        statusFeedback: {}
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:44Z"
          message: Apply manifest complete
          observedGeneration: 1
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:44Z"
          message: Resource is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:44Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        resourceMeta:
          group: example.com
          kind: Widget
          name: gear
          namespace: strategies
          ordinal: 4
          resource: widgets
          version: v1
        statusFeedback: {}
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:44Z"
          message: Apply manifest complete
          observedGeneration: 1
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:44Z"
          message: Resource is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:44Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        - lastTransitionTime: "2026-12-31T19:42:44Z"
          message: ""
          observedGeneration: 1
          reason: Completed
          status: "False"
          type: Progressing
        resourceMeta:
          group: apps
          kind: Deployment
          name: api
          namespace: strategies
          ordinal: 5
          resource: deployments
          version: v1
        statusFeedback: {}
- apiVersion: work.open-cluster-management.io/v1
  kind: ManifestWork
  metadata:
    annotations:
      bespoke.dev/rollout: '{"revision":"629dee25a012","generation":1,"labels":["app"],"healthy":"1/1798746164","since":"2026-12-31T19:42:44.365539517Z"}'
    creationTimestamp: "2026-12-31T19:42:43Z"
    finalizers:
    - cluster.open-cluster-management.io/manifest-work-cleanup
    generation: 1
    labels:
      app: shop
      work.open-cluster-management.io/manifestworkreplicaset: default.shop
      work.open-cluster-management.io/placementname: fleet
    managedFields:
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:finalizers:
            .: {}
            v:"cluster.open-cluster-management.io/manifest-work-cleanup": {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:43Z"
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:bespoke.dev/rollout: {}
          f:labels:
            .: {}
            f:app: {}
            f:work.open-cluster-management.io/manifestworkreplicaset: {}
            f:work.open-cluster-management.io/placementname: {}
        f:spec:
          .: {}
          f:workload:
            .: {}
            f:manifests: {}
      manager: bespoke-hub
      operation: Update
      time: "2026-12-31T19:42:44Z"
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:conditions:
            .: {}
            k:{"type":"Applied"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Available"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"OverridesApplied"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Progressing"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:resourceStatus:
            .: {}
            f:manifests: {}
      manager: work-agent
      operation: Update
      subresource: status
      time: "2026-12-31T19:42:44Z"
    name: shop-43da12fdb356
    namespace: prod
    resourceVersion: "907"
    uid: b3f514d2-1aa6-486a-a7bc-292d6ac299a4
  spec:
    workload:
      manifests:
      - apiVersion: v1
        kind: Namespace
        metadata:
          name: shop
      - apiVersion: v1
        data:
          debug: "false"
        kind: ConfigMap
        metadata:
          name: settings
          namespace: shop
      - apiVersion: v1
        kind: Secret
        metadata:
          name: keys
          namespace: shop
        stringData:
          stated: example
      - apiVersion: apps/v1
        kind: Deployment
        metadata:
          name: web
          namespace: shop
        spec:
          replicas: 1
          selector:
            matchLabels:
              app: web
          template:
            metadata:
              labels:
                app: web
            spec:
              containers:
              - envFrom:
                - configMapRef:
                    name: settings
                - secretRef:
                    name: keys
                image: web:1
                name: web
      - apiVersion: bespoke.dev/v1alpha1
        kind: OverrideSet
        metadata:
          name: shop
        spec:
          overrides:
          - clusterSelector:
              matchLabels:
                ring: canary
            name: debug
            patches:
            - patch: 'data: {debug: "true"}'
              type: JSONMergePatch
            resources:
            - name: settings
              namespace: shop
              resource: configmaps
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T19:42:43Z"
      message: Apply manifest work complete
      observedGeneration: 1
      reason: AppliedManifestWorkComplete
      status: "True"
      type: Applied
    - lastTransitionTime: "2026-12-31T19:42:43Z"
      message: All resources are available
      observedGeneration: 1
      reason: ResourcesAvailable
      status: "True"
      type: Available
    - lastTransitionTime: "2026-12-31T19:42:44Z"
      message: All resources are healthy
      observedGeneration: 1
      reason: Completed
      status: "False"
      type: Progressing
    - lastTransitionTime: "2026-12-31T19:42:43Z"
      message: Applied sale/scale-up
      observedGeneration: 1
      reason: OverridesApplied
      status: "True"
      type: OverridesApplied
    resourceStatus:
      manifests:
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:43Z"
          message: Apply manifest complete
          observedGeneration: 1
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:43Z"
          message: Resource is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:43Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        resourceMeta:
          group: ""
          kind: Namespace
          name: shop
          namespace: ""
          ordinal: 0
          resource: namespaces
          version: v1
        statusFeedback: {}
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:43Z"
          message: Apply manifest complete
          observedGeneration: 1
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:43Z"
          message: Resource is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:43Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        resourceMeta:
          group: ""
          kind: ConfigMap
          name: settings
          namespace: shop
          ordinal: 1
          resource: configmaps
          version: v1
        statusFeedback: {}
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:43Z"
          message: Apply manifest complete
          observedGeneration: 1
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:43Z"
          message: Resource is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:43Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        resourceMeta:
          group: ""
          kind: Secret
          name: keys
          namespace: shop
          ordinal: 2
          resource: secrets
          version: v1
        statusFeedback: {}
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:43Z"
          message: Apply manifest complete
          observedGeneration: 1
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:43Z"
          message: Resource is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:43Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        - lastTransitionTime: "2026-12-31T19:42:44Z"
          message: ""
          observedGeneration: 1
          reason: Completed
          status: "False"
          type: Progressing
        resourceMeta:
          group: apps
          kind: Deployment
          name: web
          namespace: shop
          ordinal: 3
          resource: deployments
          version: v1
        statusFeedback: {}
      - conditions:
        - lastTransitionTime: "2026-12-31T19:42:43Z"
          message: an override set, which the agent reads and doesn't apply
          observedGeneration: 1
          reason: AppliedManifestComplete
          status: "True"
          type: Applied
        - lastTransitionTime: "2026-12-31T19:42:43Z"
          message: All that the manifest yields is available
          reason: ResourceAvailable
          status: "True"
          type: Available
        - lastTransitionTime: "2026-12-31T19:42:43Z"
          message: ""
          reason: NoStatusFeedbackSynced
          status: "True"
          type: StatusFeedbackSynced
        resourceMeta:
          group: bespoke.dev
          kind: OverrideSet
          name: shop
          namespace: ""
          ordinal: 4
          resource: ""
          version: v1alpha1
        statusFeedback: {}
- apiVersion: bespoke.dev/v1alpha1
  kind: OverrideSet
  metadata:
    creationTimestamp: "2026-12-31T19:42:40Z"
    generation: 1
    managedFields:
    - apiVersion: bespoke.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:spec:
          f:overrides:
            k:{"name":"scale-up"}:
              .: {}
              f:name: {}
              f:patches: {}
              f:resources: {}
          f:works: {}
      manager: kubectl
      operation: Apply
      time: "2026-12-31T19:42:40Z"
    - apiVersion: bespoke.dev/v1alpha1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:conditions:
            .: {}
            k:{"type":"Ready"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:observedGeneration: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:matchedWorks: {}
          f:works: {}
      manager: work-agent
      operation: Update
      subresource: status
      time: "2026-12-31T19:42:43Z"
    name: sale
    namespace: prod
    resourceVersion: "865"
    uid: d99eb177-d3d6-4cb2-abfb-b411c7f5d9bb
  spec:
    overrides:
    - name: scale-up
      patches:
      - patch: 'spec: {replicas: 2}'
        type: JSONMergePatch
      resources:
      - group: apps
        name: web
        namespace: shop
        resource: deployments
    works:
      matchLabels:
        app: shop
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T19:42:41Z"
      message: Its rules match objects in 1 of the 1 works that it selects
      observedGeneration: 1
      reason: OverridesApplied
      status: "True"
      type: Ready
    matchedWorks: 1
    works:
    - name: shop-43da12fdb356
      rules:
      - scale-up
recorded: "2026-12-31T19:42:48Z"
