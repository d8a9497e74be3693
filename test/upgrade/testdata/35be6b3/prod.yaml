# Recorded from the programs of 35be6b3. Don't edit.
hubHash: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356
objects:
- apiVersion: work.open-cluster-management.io/v1
  kind: AppliedManifestWork
  metadata:
    annotations:
      bespoke.dev/record: '{"format":1,"work":"wcv2Q6sp","tier":100,"sets":[{"name":"sale"}],"health":{"revision":"1-Plm6p-3y","began":1798746163631,"earliest":1798746163,"succeeded":true,"records":"FOIMh0xbCAA"},"notes":[{"standing":"holds","objects":"FRZTSNSp
        WYCXqfPZ lo0Xl9Hr m4wDtQzg"}]}'
    creationTimestamp: "2026-12-31T19:42:43Z"
    finalizers:
    - cluster.open-cluster-management.io/applied-manifest-work-cleanup
    generation: 1
    labels:
      app: shop
      work.open-cluster-management.io/manifestworkreplicaset: default.shop
      work.open-cluster-management.io/placementname: fleet
    managedFields:
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:appliedResources: {}
      manager: work-agent
      operation: Update
      subresource: status
      time: "2026-12-31T19:42:43Z"
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:bespoke.dev/record: {}
          f:finalizers:
            .: {}
            v:"cluster.open-cluster-management.io/applied-manifest-work-cleanup": {}
          f:labels:
            .: {}
            f:app: {}
            f:work.open-cluster-management.io/manifestworkreplicaset: {}
            f:work.open-cluster-management.io/placementname: {}
        f:spec:
          .: {}
          f:agentID: {}
          f:hubHash: {}
          f:manifestWorkName: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:44Z"
    name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-shop-43da12fdb356
    resourceVersion: "903"
    uid: 99df5e7c-8664-41b1-83ea-960eccc0987b
  spec:
    agentID: prod
    hubHash: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356
    manifestWorkName: shop-43da12fdb356
  status:
    appliedResources:
    - group: ""
      name: settings
      namespace: shop
      resource: configmaps
      uid: c4b21f66-6182-4911-92c6-cca05e1c4873
      version: v1
    - group: ""
      name: shop
      namespace: ""
      resource: namespaces
      uid: 15e173f3-4dc0-4e1b-8144-8dde1b79bf69
      version: v1
    - group: ""
      name: keys
      namespace: shop
      resource: secrets
      uid: 7ad913e1-7147-4bcd-8ba0-36d3cbe794af
      version: v1
    - group: apps
      name: web
      namespace: shop
      resource: deployments
      uid: 7e251580-264e-4dcd-8df8-f8de2363ae55
      version: v1
- apiVersion: v1
  kind: Namespace
  metadata:
    annotations:
      bespoke.dev/digest: 0c8385fed7aad4efae2b92c285418739
      bespoke.dev/owner-tier: "100"
      bespoke.dev/owner-work: shop-43da12fdb356
      bespoke.dev/reference-kind: ManifestWork
      bespoke.dev/reference-name: shop-43da12fdb356
      bespoke.dev/reference-tier: "100"
    creationTimestamp: "2026-12-31T19:42:43Z"
    labels:
      kubernetes.io/metadata.name: shop
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:bespoke.dev/digest: {}
            f:bespoke.dev/owner-tier: {}
            f:bespoke.dev/owner-work: {}
            f:bespoke.dev/reference-kind: {}
            f:bespoke.dev/reference-name: {}
            f:bespoke.dev/reference-tier: {}
          f:labels:
            .: {}
            f:kubernetes.io/metadata.name: {}
          f:ownerReferences:
            .: {}
            k:{"uid":"99df5e7c-8664-41b1-83ea-960eccc0987b"}: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:43Z"
    name: shop
    ownerReferences:
    - apiVersion: work.open-cluster-management.io/v1
      kind: AppliedManifestWork
      name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-shop-43da12fdb356
      uid: 99df5e7c-8664-41b1-83ea-960eccc0987b
    resourceVersion: "869"
    uid: 15e173f3-4dc0-4e1b-8144-8dde1b79bf69
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  data:
    debug: "false"
  kind: ConfigMap
  metadata:
    annotations:
      bespoke.dev/digest: b1b76f1479636acc983bc9140a26b619
      bespoke.dev/owner-tier: "100"
      bespoke.dev/owner-work: shop-43da12fdb356
      bespoke.dev/reference-kind: ManifestWork
      bespoke.dev/reference-name: shop-43da12fdb356
      bespoke.dev/reference-tier: "100"
    creationTimestamp: "2026-12-31T19:42:43Z"
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:debug: {}
        f:metadata:
          f:annotations:
            .: {}
            f:bespoke.dev/digest: {}
            f:bespoke.dev/owner-tier: {}
            f:bespoke.dev/owner-work: {}
            f:bespoke.dev/reference-kind: {}
            f:bespoke.dev/reference-name: {}
            f:bespoke.dev/reference-tier: {}
          f:ownerReferences:
            .: {}
            k:{"uid":"99df5e7c-8664-41b1-83ea-960eccc0987b"}: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:43Z"
    name: settings
    namespace: shop
    ownerReferences:
    - apiVersion: work.open-cluster-management.io/v1
      kind: AppliedManifestWork
      name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-shop-43da12fdb356
      uid: 99df5e7c-8664-41b1-83ea-960eccc0987b
    resourceVersion: "871"
    uid: c4b21f66-6182-4911-92c6-cca05e1c4873
- apiVersion: v1
  data:
    stated: ZXhhbXBsZQ==
  kind: Secret
  metadata:
    annotations:
      bespoke.dev/digest: d902c01c1959efb0da0b5b0e82e187c0
      bespoke.dev/owner-tier: "100"
      bespoke.dev/owner-work: shop-43da12fdb356
      bespoke.dev/reference-kind: ManifestWork
      bespoke.dev/reference-name: shop-43da12fdb356
      bespoke.dev/reference-tier: "100"
    creationTimestamp: "2026-12-31T19:42:43Z"
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:stated: {}
        f:metadata:
          f:annotations:
            .: {}
            f:bespoke.dev/digest: {}
            f:bespoke.dev/owner-tier: {}
            f:bespoke.dev/owner-work: {}
            f:bespoke.dev/reference-kind: {}
            f:bespoke.dev/reference-name: {}
            f:bespoke.dev/reference-tier: {}
          f:ownerReferences:
            .: {}
            k:{"uid":"99df5e7c-8664-41b1-83ea-960eccc0987b"}: {}
        f:type: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:43Z"
    name: keys
    namespace: shop
    ownerReferences:
    - apiVersion: work.open-cluster-management.io/v1
      kind: AppliedManifestWork
      name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-shop-43da12fdb356
      uid: 99df5e7c-8664-41b1-83ea-960eccc0987b
    resourceVersion: "872"
    uid: 7ad913e1-7147-4bcd-8ba0-36d3cbe794af
  type: Opaque
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      bespoke.dev/digest: 5b032f56cc82daf15efe0df2cfd8abba
      bespoke.dev/overrides: sale/scale-up
      bespoke.dev/owner-tier: "100"
      bespoke.dev/owner-work: shop-43da12fdb356
      bespoke.dev/reference-kind: ManifestWork
      bespoke.dev/reference-name: shop-43da12fdb356
      bespoke.dev/reference-tier: "100"
      bespoke.dev/stated-replicas: "2"
      deployment.kubernetes.io/revision: "1"
    creationTimestamp: "2026-12-31T19:42:43Z"
    generation: 1
    managedFields:
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:bespoke.dev/digest: {}
            f:bespoke.dev/overrides: {}
            f:bespoke.dev/owner-tier: {}
            f:bespoke.dev/owner-work: {}
            f:bespoke.dev/reference-kind: {}
            f:bespoke.dev/reference-name: {}
            f:bespoke.dev/reference-tier: {}
            f:bespoke.dev/stated-replicas: {}
          f:ownerReferences:
            .: {}
            k:{"uid":"99df5e7c-8664-41b1-83ea-960eccc0987b"}: {}
        f:spec:
          f:progressDeadlineSeconds: {}
          f:replicas: {}
          f:revisionHistoryLimit: {}
          f:selector: {}
          f:strategy:
            f:rollingUpdate:
              .: {}
              f:maxSurge: {}
              f:maxUnavailable: {}
            f:type: {}
          f:template:
            f:metadata:
              f:labels:
                .: {}
                f:app: {}
            f:spec:
              f:containers:
                k:{"name":"web"}:
                  .: {}
                  f:envFrom: {}
                  f:image: {}
                  f:imagePullPolicy: {}
                  f:name: {}
                  f:resources: {}
                  f:terminationMessagePath: {}
                  f:terminationMessagePolicy: {}
              f:dnsPolicy: {}
              f:restartPolicy: {}
              f:schedulerName: {}
              f:securityContext: {}
              f:terminationGracePeriodSeconds: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:43Z"
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:deployment.kubernetes.io/revision: {}
        f:status:
          f:availableReplicas: {}
          f:conditions:
            .: {}
            k:{"type":"Available"}:
              .: {}
              f:lastTransitionTime: {}
              f:lastUpdateTime: {}
              f:message: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"Progressing"}:
              .: {}
              f:lastTransitionTime: {}
              f:lastUpdateTime: {}
              f:message: {}
              f:reason: {}
              f:status: {}
              f:type: {}
          f:observedGeneration: {}
          f:readyReplicas: {}
          f:replicas: {}
          f:updatedReplicas: {}
      manager: kube-controller-manager
      operation: Update
      subresource: status
      time: "2026-12-31T19:42:44Z"
    name: web
    namespace: shop
    ownerReferences:
    - apiVersion: work.open-cluster-management.io/v1
      kind: AppliedManifestWork
      name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-shop-43da12fdb356
      uid: 99df5e7c-8664-41b1-83ea-960eccc0987b
    resourceVersion: "900"
    uid: 7e251580-264e-4dcd-8df8-f8de2363ae55
  spec:
    progressDeadlineSeconds: 600
    replicas: 2
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: web
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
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
          imagePullPolicy: IfNotPresent
          name: web
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    availableReplicas: 2
    conditions:
    - lastTransitionTime: "2026-12-31T19:42:44Z"
      lastUpdateTime: "2026-12-31T19:42:44Z"
      message: Deployment has minimum availability.
      reason: MinimumReplicasAvailable
      status: "True"
      type: Available
    - lastTransitionTime: "2026-12-31T19:42:43Z"
      lastUpdateTime: "2026-12-31T19:42:44Z"
      message: ReplicaSet "web-6fbd786b47" has successfully progressed.
      reason: NewReplicaSetAvailable
      status: "True"
      type: Progressing
    observedGeneration: 1
    readyReplicas: 2
    replicas: 2
    updatedReplicas: 2
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    annotations:
      bespoke.dev/digest: 5b032f56cc82daf15efe0df2cfd8abba
      bespoke.dev/overrides: sale/scale-up
      bespoke.dev/owner-tier: "100"
      bespoke.dev/owner-work: shop-43da12fdb356
      bespoke.dev/reference-kind: ManifestWork
      bespoke.dev/reference-name: shop-43da12fdb356
      bespoke.dev/reference-tier: "100"
      bespoke.dev/stated-replicas: "2"
      deployment.kubernetes.io/desired-replicas: "2"
      deployment.kubernetes.io/max-replicas: "3"
      deployment.kubernetes.io/revision: "1"
    creationTimestamp: "2026-12-31T19:42:43Z"
    generation: 1
    labels:
      app: web
      pod-template-hash: 6fbd786b47
    managedFields:
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            .: {}
            f:bespoke.dev/digest: {}
            f:bespoke.dev/overrides: {}
            f:bespoke.dev/owner-tier: {}
            f:bespoke.dev/owner-work: {}
            f:bespoke.dev/reference-kind: {}
            f:bespoke.dev/reference-name: {}
            f:bespoke.dev/reference-tier: {}
            f:bespoke.dev/stated-replicas: {}
            f:deployment.kubernetes.io/desired-replicas: {}
            f:deployment.kubernetes.io/max-replicas: {}
            f:deployment.kubernetes.io/revision: {}
          f:labels:
            .: {}
            f:app: {}
            f:pod-template-hash: {}
          f:ownerReferences:
            .: {}
            k:{"uid":"7e251580-264e-4dcd-8df8-f8de2363ae55"}: {}
        f:spec:
          f:replicas: {}
          f:selector: {}
          f:template:
            f:metadata:
              f:labels:
                .: {}
                f:app: {}
                f:pod-template-hash: {}
            f:spec:
              f:containers:
                k:{"name":"web"}:
                  .: {}
                  f:envFrom: {}
                  f:image: {}
                  f:imagePullPolicy: {}
                  f:name: {}
                  f:resources: {}
                  f:terminationMessagePath: {}
                  f:terminationMessagePolicy: {}
              f:dnsPolicy: {}
              f:restartPolicy: {}
              f:schedulerName: {}
              f:securityContext: {}
              f:terminationGracePeriodSeconds: {}
      manager: kube-controller-manager
      operation: Update
      time: "2026-12-31T19:42:43Z"
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:availableReplicas: {}
          f:fullyLabeledReplicas: {}
          f:observedGeneration: {}
          f:readyReplicas: {}
          f:replicas: {}
      manager: kube-controller-manager
      operation: Update
      subresource: status
      time: "2026-12-31T19:42:44Z"
    name: web-6fbd786b47
    namespace: shop
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: Deployment
      name: web
      uid: 7e251580-264e-4dcd-8df8-f8de2363ae55
    resourceVersion: "898"
    uid: ed4f284a-2c6d-4a32-8918-ab7aa2151c80
  spec:
    replicas: 2
    selector:
      matchLabels:
        app: web
        pod-template-hash: 6fbd786b47
    template:
      metadata:
        labels:
          app: web
          pod-template-hash: 6fbd786b47
      spec:
        containers:
        - envFrom:
          - configMapRef:
              name: settings
          - secretRef:
              name: keys
          image: web:1
          imagePullPolicy: IfNotPresent
          name: web
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    availableReplicas: 2
    fullyLabeledReplicas: 2
    observedGeneration: 1
    readyReplicas: 2
    replicas: 2
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-12-31T19:42:43Z"
    generateName: web-6fbd786b47-
    generation: 1
    labels:
      app: web
      pod-template-hash: 6fbd786b47
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:generateName: {}
          f:labels:
            .: {}
            f:app: {}
            f:pod-template-hash: {}
          f:ownerReferences:
            .: {}
            k:{"uid":"ed4f284a-2c6d-4a32-8918-ab7aa2151c80"}: {}
        f:spec:
          f:containers:
            k:{"name":"web"}:
              .: {}
              f:envFrom: {}
              f:image: {}
              f:imagePullPolicy: {}
              f:name: {}
              f:resources: {}
              f:terminationMessagePath: {}
              f:terminationMessagePolicy: {}
          f:dnsPolicy: {}
          f:enableServiceLinks: {}
          f:restartPolicy: {}
          f:schedulerName: {}
          f:securityContext: {}
          f:terminationGracePeriodSeconds: {}
      manager: kube-controller-manager
      operation: Update
      time: "2026-12-31T19:42:43Z"
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:conditions:
            k:{"type":"ContainersReady"}:
              .: {}
              f:lastProbeTime: {}
              f:lastTransitionTime: {}
              f:status: {}
              f:type: {}
            k:{"type":"Initialized"}:
              .: {}
              f:lastProbeTime: {}
              f:lastTransitionTime: {}
              f:status: {}
              f:type: {}
            k:{"type":"Ready"}:
              .: {}
              f:lastProbeTime: {}
              f:lastTransitionTime: {}
              f:status: {}
              f:type: {}
          f:containerStatuses: {}
          f:phase: {}
          f:startTime: {}
      manager: upgrade.test
      operation: Update
      subresource: status
      time: "2026-12-31T19:42:44Z"
    name: web-6fbd786b47-85rm5
    namespace: shop
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: ReplicaSet
      name: web-6fbd786b47
      uid: ed4f284a-2c6d-4a32-8918-ab7aa2151c80
    resourceVersion: "891"
    uid: f5a645cd-2474-446e-b574-ccc68371bbd1
  spec:
    containers:
    - envFrom:
      - configMapRef:
          name: settings
      - secretRef:
          name: keys
      image: web:1
      imagePullPolicy: IfNotPresent
      name: web
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-31T19:42:43Z"
      status: "True"
      type: PodScheduled
    - lastProbeTime: null
      lastTransitionTime: "2026-12-31T19:42:44Z"
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-31T19:42:44Z"
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-31T19:42:44Z"
      status: "True"
      type: Ready
    containerStatuses:
    - image: web:1
      imageID: ""
      lastState: {}
      name: web
      ready: true
      restartCount: 0
      state:
        running:
          startedAt: "2026-12-31T19:42:44Z"
    phase: Running
    qosClass: BestEffort
    startTime: "2026-12-31T19:42:44Z"
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-12-31T19:42:43Z"
    generateName: web-6fbd786b47-
    generation: 1
    labels:
      app: web
      pod-template-hash: 6fbd786b47
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:generateName: {}
          f:labels:
            .: {}
            f:app: {}
            f:pod-template-hash: {}
          f:ownerReferences:
            .: {}
            k:{"uid":"ed4f284a-2c6d-4a32-8918-ab7aa2151c80"}: {}
        f:spec:
          f:containers:
            k:{"name":"web"}:
              .: {}
              f:envFrom: {}
              f:image: {}
              f:imagePullPolicy: {}
              f:name: {}
              f:resources: {}
              f:terminationMessagePath: {}
              f:terminationMessagePolicy: {}
          f:dnsPolicy: {}
          f:enableServiceLinks: {}
          f:restartPolicy: {}
          f:schedulerName: {}
          f:securityContext: {}
          f:terminationGracePeriodSeconds: {}
      manager: kube-controller-manager
      operation: Update
      time: "2026-12-31T19:42:43Z"
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:conditions:
            k:{"type":"ContainersReady"}:
              .: {}
              f:lastProbeTime: {}
              f:lastTransitionTime: {}
              f:status: {}
              f:type: {}
            k:{"type":"Initialized"}:
              .: {}
              f:lastProbeTime: {}
              f:lastTransitionTime: {}
              f:status: {}
              f:type: {}
            k:{"type":"Ready"}:
              .: {}
              f:lastProbeTime: {}
              f:lastTransitionTime: {}
              f:status: {}
              f:type: {}
          f:containerStatuses: {}
          f:phase: {}
          f:startTime: {}
      manager: upgrade.test
      operation: Update
      subresource: status
      time: "2026-12-31T19:42:44Z"
    name: web-6fbd786b47-snxvg
    namespace: shop
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: ReplicaSet
      name: web-6fbd786b47
      uid: ed4f284a-2c6d-4a32-8918-ab7aa2151c80
    resourceVersion: "887"
    uid: 0019e36a-6c0b-4020-bbc4-162b6d08ca48
  spec:
    containers:
    - envFrom:
      - configMapRef:
          name: settings
      - secretRef:
          name: keys
      image: web:1
      imagePullPolicy: IfNotPresent
      name: web
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-31T19:42:43Z"
      status: "True"
      type: PodScheduled
    - lastProbeTime: null
      lastTransitionTime: "2026-12-31T19:42:43Z"
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-31T19:42:43Z"
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-31T19:42:43Z"
      status: "True"
      type: Ready
    containerStatuses:
    - image: web:1
      imageID: ""
      lastState: {}
      name: web
      ready: true
      restartCount: 0
      state:
        running:
          startedAt: "2026-12-31T19:42:43Z"
    phase: Running
    qosClass: BestEffort
    startTime: "2026-12-31T19:42:43Z"
recorded: "2026-12-31T19:42:48Z"
