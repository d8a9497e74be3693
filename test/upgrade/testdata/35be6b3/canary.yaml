# Recorded from the programs of 35be6b3. Don't edit.
hubHash: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356
objects:
- apiVersion: work.open-cluster-management.io/v1
  kind: AppliedManifestWork
  metadata:
    annotations:
      bespoke.dev/record: '{"format":1,"work":"RQe8QlMS","tier":100,"health":{"revision":"1-sDAYiCZO","began":1798746161077,"earliest":1798746161},"notes":[{"standing":"holds","objects":"EZHov0sA
        hRP6hxQk i1_SO34d"},{"standing":"outranked","objects":"MZ_UrMMF"}]}'
    creationTimestamp: "2026-12-31T19:42:41Z"
    finalizers:
    - cluster.open-cluster-management.io/applied-manifest-work-cleanup
    generation: 1
    managedFields:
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
        f:spec:
          .: {}
          f:agentID: {}
          f:hubHash: {}
          f:manifestWorkName: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:41Z"
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:appliedResources: {}
      manager: work-agent
      operation: Update
      subresource: status
      time: "2026-12-31T19:42:41Z"
    name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-bundles
    resourceVersion: "757"
    uid: cb29cff1-ea67-4c4a-abdb-942c204fb1d7
  spec:
    agentID: canary
    hubHash: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356
    manifestWorkName: bundles
  status:
    appliedResources:
    - group: ""
      name: banner
      namespace: platform
      resource: configmaps
      uid: ff5a292c-5230-4ee5-997f-a6eebdfafa4d
      version: v1
    - group: ""
      name: extra
      namespace: platform
      resource: configmaps
      uid: 4670e072-50db-426a-9a61-67defac7c612
      version: v1
    - group: ""
      name: limits
      namespace: platform
      resource: configmaps
      uid: 565370ad-9a5e-4aa0-83bb-7a23cecf2730
      version: v1
    - group: ""
      name: platform
      namespace: ""
      resource: namespaces
      uid: 06080148-1016-4526-84c1-ac4adc7d35b7
      version: v1
- apiVersion: work.open-cluster-management.io/v1
  kind: AppliedManifestWork
  metadata:
    annotations:
      bespoke.dev/record: '{"format":1,"work":"lw26N1-0","tier":100,"health":{"revision":"2-I3ERY262","began":1798746164898,"earliest":1798746165},"notes":[{"dropped":1798746165,"objects":"7wu_R3XI"},{"standing":"holds","objects":"J-I8OVjg"}]}'
    creationTimestamp: "2026-12-31T19:42:41Z"
    finalizers:
    - cluster.open-cluster-management.io/applied-manifest-work-cleanup
    generation: 1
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
      time: "2026-12-31T19:42:42Z"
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
        f:spec:
          .: {}
          f:agentID: {}
          f:hubHash: {}
          f:manifestWorkName: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:44Z"
    name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-dropped
    resourceVersion: "923"
    uid: 7597498c-0e3e-489a-b8dd-994041d53e25
  spec:
    agentID: canary
    hubHash: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356
    manifestWorkName: dropped
  status:
    appliedResources:
    - group: ""
      name: dropped
      namespace: ""
      resource: namespaces
      uid: 75d677e5-d58b-4c50-a013-7cd1d00303d9
      version: v1
    - group: ""
      name: data
      namespace: dropped
      resource: persistentvolumeclaims
      uid: e1b3ff12-6884-462a-b2e4-1715dc3cbf3c
      version: v1
- apiVersion: work.open-cluster-management.io/v1
  kind: AppliedManifestWork
  metadata:
    annotations:
      bespoke.dev/record: '{"format":1,"work":"R-ueiKQE","tier":100,"health":{"revision":"2-ct_RVtRQ","began":1798746164884,"earliest":1798746164},"notes":[{"standing":"holds","objects":"7GOzi6om
        H73OaxHY oEPoVLn8"}]}'
    creationTimestamp: "2026-12-31T19:42:41Z"
    finalizers:
    - cluster.open-cluster-management.io/applied-manifest-work-cleanup
    generation: 1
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
      time: "2026-12-31T19:42:42Z"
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
        f:spec:
          .: {}
          f:agentID: {}
          f:hubHash: {}
          f:manifestWorkName: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:44Z"
    name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-held
    resourceVersion: "919"
    uid: 6e8d6d23-9a06-432b-9b0f-82ad0d315f35
  spec:
    agentID: canary
    hubHash: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356
    manifestWorkName: held
  status:
    appliedResources:
    - group: ""
      name: current
      namespace: held
      resource: configmaps
      uid: caa80916-f5a6-42bb-9076-113c715ee08a
      version: v1
    - group: ""
      name: obsolete
      namespace: held
      resource: configmaps
      uid: 3dc00d3b-59b6-4bcc-b54b-fb997e2b86c8
      version: v1
    - group: ""
      name: held
      namespace: ""
      resource: namespaces
      uid: 8fe2b961-7bea-4ff7-ab1e-312d75e636e9
      version: v1
- apiVersion: work.open-cluster-management.io/v1
  kind: AppliedManifestWork
  metadata:
    annotations:
      bespoke.dev/record: '{"format":1,"work":"ZQCEYHkF","tier":10,"health":{"revision":"1-9VShirSq","began":1798746161127,"earliest":1798746161},"notes":[{"standing":"holds","objects":"MZ_UrMMF"}]}'
    creationTimestamp: "2026-12-31T19:42:41Z"
    finalizers:
    - cluster.open-cluster-management.io/applied-manifest-work-cleanup
    generation: 1
    labels:
      bespoke.dev/tier: "10"
    managedFields:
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
            f:bespoke.dev/tier: {}
        f:spec:
          .: {}
          f:agentID: {}
          f:hubHash: {}
          f:manifestWorkName: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:41Z"
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:appliedResources: {}
      manager: work-agent
      operation: Update
      subresource: status
      time: "2026-12-31T19:42:41Z"
    name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-incident
    resourceVersion: "734"
    uid: b4b9df96-7b81-4aab-a7f6-3a22addf9ca0
  spec:
    agentID: canary
    hubHash: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356
    manifestWorkName: incident
  status:
    appliedResources:
    - group: ""
      name: banner
      namespace: platform
      resource: configmaps
      uid: ff5a292c-5230-4ee5-997f-a6eebdfafa4d
      version: v1
- apiVersion: work.open-cluster-management.io/v1
  kind: AppliedManifestWork
  metadata:
    annotations:
      bespoke.dev/record: '{"format":1,"work":"MSZ-7eSV","tier":100,"health":{"revision":"1-LDbS51QC","began":1798746161230,"earliest":1798746161,"succeeded":true},"notes":[{"standing":"holds","objects":"-rVJ0hlB
        rgYJ8S2e"},{"standing":"holds","job":{"started":true,"outcome":"Complete"},"objects":"znp0-pOq::013cbb91db"}]}'
    creationTimestamp: "2026-12-31T19:42:41Z"
    finalizers:
    - cluster.open-cluster-management.io/applied-manifest-work-cleanup
    generation: 1
    managedFields:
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
        f:spec:
          .: {}
          f:agentID: {}
          f:hubHash: {}
          f:manifestWorkName: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:43Z"
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:appliedResources: {}
      manager: work-agent
      operation: Update
      subresource: status
      time: "2026-12-31T19:42:44Z"
    name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-jobs
    resourceVersion: "899"
    uid: 2bfda3a0-3be0-40ab-852f-00db1cc2e1f2
  spec:
    agentID: canary
    hubHash: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356
    manifestWorkName: jobs
  status:
    appliedResources:
    - group: ""
      name: jobs
      namespace: ""
      resource: namespaces
      uid: 6c825ac3-06be-4eee-bfff-aa17aa8321d7
      version: v1
    - group: batch
      name: seed
      namespace: jobs
      resource: jobs
      uid: ab84c8b5-d50f-42e4-bea4-a086eba55882
      version: v1
- apiVersion: work.open-cluster-management.io/v1
  kind: AppliedManifestWork
  metadata:
    annotations:
      bespoke.dev/record: '{"format":1,"work":"YQ1AyO3c","tier":100,"health":{"revision":"1-__Xc5ZIP","began":1798746161102,"earliest":1798746161,"succeeded":true,"records":"TA3FyOycBABtOEY3MoIEAA"},"notes":[{"standing":"holds","objects":"3FIiwa-I:tMl0oS1i
        iv4VwB41:tMl0oS1i jPReNLZL"}]}'
    creationTimestamp: "2026-12-31T19:42:41Z"
    finalizers:
    - cluster.open-cluster-management.io/applied-manifest-work-cleanup
    generation: 1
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
      time: "2026-12-31T19:42:42Z"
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
        f:spec:
          .: {}
          f:agentID: {}
          f:hubHash: {}
          f:manifestWorkName: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:43Z"
    name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-pools
    resourceVersion: "844"
    uid: 91c865e7-da42-4a43-8921-0dc446bb4336
  spec:
    agentID: canary
    hubHash: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356
    manifestWorkName: pools
  status:
    appliedResources:
    - group: ""
      name: pools
      namespace: ""
      resource: namespaces
      uid: bb3954c7-74f3-4bea-ba6e-1cd5c652ab27
      version: v1
    - group: apps
      name: db-blue
      namespace: pools
      resource: statefulsets
      uid: fd4a487b-280e-4d57-91cb-6b86de5657fc
      version: v1
    - group: apps
      name: db-green
      namespace: pools
      resource: statefulsets
      uid: 0d088d0d-0c27-4b63-8c75-c09fe53bcce6
      version: v1
- apiVersion: work.open-cluster-management.io/v1
  kind: AppliedManifestWork
  metadata:
    annotations:
      bespoke.dev/record: '{"format":1,"work":"mPwXmE9s","tier":100,"health":{"revision":"2-C9BMR6Zb","began":1798746164913,"earliest":1798746164,"succeeded":true,"records":"NE83c6WQBAA"},"notes":[{"standing":"holds","objects":"FRZTSNSp
        WYCXqfPZ lo0Xl9Hr m4wDtQzg"}]}'
    creationTimestamp: "2026-12-31T19:42:42Z"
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
      time: "2026-12-31T19:42:42Z"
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
      time: "2026-12-31T19:42:45Z"
    name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-shop-43da12fdb356
    resourceVersion: "951"
    uid: 01508bc7-76cc-4124-8c17-c90b735bda08
  spec:
    agentID: canary
    hubHash: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356
    manifestWorkName: shop-43da12fdb356
  status:
    appliedResources:
    - group: ""
      name: settings
      namespace: shop
      resource: configmaps
      uid: 72aca27b-fcb4-44f0-807c-e7f76636b4c9
      version: v1
    - group: ""
      name: shop
      namespace: ""
      resource: namespaces
      uid: 36a97766-4225-4af5-a8c3-0cfe4b8ad4a7
      version: v1
    - group: ""
      name: keys
      namespace: shop
      resource: secrets
      uid: 555fead5-4554-4c18-a94f-c0c035cde527
      version: v1
    - group: apps
      name: web
      namespace: shop
      resource: deployments
      uid: 13698c60-deb6-46a5-a624-4b4bf7ed1f88
      version: v1
- apiVersion: work.open-cluster-management.io/v1
  kind: AppliedManifestWork
  metadata:
    annotations:
      bespoke.dev/record: '{"format":1,"work":"ohwVwJat","tier":100,"health":{"revision":"1-_QEX67_W","began":1798746161184,"earliest":1798746161,"succeeded":true,"records":"LOE7IMMEBAA"},"notes":[{"standing":"holds","objects":"9aIZqq5d
        b6Wo7QVL yAY-3w1D"},{"standing":"holds","strategy":"ServerSideApply","manager":"work-agent","objects":"CjFVCwAg"},{"standing":"holds","strategy":"CreateOnly","objects":"S4guFDSd"},{"standing":"holds","orphan":true,"objects":"ne5YughN"}]}'
    creationTimestamp: "2026-12-31T19:42:41Z"
    finalizers:
    - cluster.open-cluster-management.io/applied-manifest-work-cleanup
    generation: 1
    managedFields:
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
        f:spec:
          .: {}
          f:agentID: {}
          f:hubHash: {}
          f:manifestWorkName: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:44Z"
    - apiVersion: work.open-cluster-management.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          .: {}
          f:appliedResources: {}
      manager: work-agent
      operation: Update
      subresource: status
      time: "2026-12-31T19:42:44Z"
    name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-strategies
    resourceVersion: "906"
    uid: d8bba441-75f8-4f29-8a02-f85b24314e11
  spec:
    agentID: canary
    hubHash: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356
    manifestWorkName: strategies
  status:
    appliedResources:
    - group: ""
      name: orphaned
      namespace: default
      resource: configmaps
      uid: e6a6c0fa-c542-4ce5-94bc-19a466702abf
      version: v1
    - group: ""
      name: once
      namespace: strategies
      resource: configmaps
      uid: 5caae7b7-4c19-478b-928a-18c602dd13e3
      version: v1
    - group: ""
      name: strategies
      namespace: ""
      resource: namespaces
      uid: 483519ce-39fc-40af-bd3e-1a94781ee7c1
      version: v1
    - group: apiextensions.k8s.io
      name: widgets.example.com
      namespace: ""
      resource: customresourcedefinitions
      uid: 4bf0c413-69d0-4a24-8dbc-e9b065bfd30b
      version: v1
    - group: apps
      name: api
      namespace: strategies
      resource: deployments
      uid: d9a8287d-9f15-4f2e-afc7-ebaf7f15ad8a
      version: v1
    - group: example.com
      name: gear
      namespace: strategies
      resource: widgets
      uid: b031735e-4f97-4c0a-b3eb-9a892f3b3f41
      version: v1
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    annotations:
      bespoke.dev/digest: 8f32febec62cff3fb6ddc97ce25a8f0b
      bespoke.dev/owner-tier: "100"
      bespoke.dev/owner-work: strategies
      bespoke.dev/reference-kind: ManifestWork
      bespoke.dev/reference-name: strategies
      bespoke.dev/reference-tier: "100"
    creationTimestamp: "2026-12-31T19:42:41Z"
    generation: 1
    managedFields:
    - apiVersion: apiextensions.k8s.io/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:acceptedNames:
            f:kind: {}
            f:listKind: {}
            f:plural: {}
            f:singular: {}
          f:conditions:
            k:{"type":"Established"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:reason: {}
              f:status: {}
              f:type: {}
            k:{"type":"NamesAccepted"}:
              .: {}
              f:lastTransitionTime: {}
              f:message: {}
              f:reason: {}
              f:status: {}
              f:type: {}
      manager: kube-apiserver
      operation: Update
      subresource: status
      time: "2026-12-31T19:42:41Z"
    - apiVersion: apiextensions.k8s.io/v1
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
          f:ownerReferences:
            .: {}
            k:{"uid":"d8bba441-75f8-4f29-8a02-f85b24314e11"}: {}
        f:spec:
          f:conversion:
            .: {}
            f:strategy: {}
          f:group: {}
          f:names:
            f:kind: {}
            f:listKind: {}
            f:plural: {}
            f:singular: {}
          f:scope: {}
          f:versions: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:41Z"
    name: widgets.example.com
    ownerReferences:
    - apiVersion: work.open-cluster-management.io/v1
      kind: AppliedManifestWork
      name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-strategies
      uid: d8bba441-75f8-4f29-8a02-f85b24314e11
    resourceVersion: "763"
    uid: 4bf0c413-69d0-4a24-8dbc-e9b065bfd30b
  spec:
    conversion:
      strategy: None
    group: example.com
    names:
      kind: Widget
      listKind: WidgetList
      plural: widgets
      singular: widget
    scope: Namespaced
    versions:
    - name: v1
      schema:
        openAPIV3Schema:
          type: object
          x-kubernetes-preserve-unknown-fields: true
      served: true
      storage: true
  status:
    acceptedNames:
      kind: Widget
      listKind: WidgetList
      plural: widgets
      singular: widget
    conditions:
    - lastTransitionTime: "2026-12-31T19:42:41Z"
      message: no conflicts found
      reason: NoConflicts
      status: "True"
      type: NamesAccepted
    - lastTransitionTime: "2026-12-31T19:42:41Z"
      message: the initial names have been accepted
      reason: InitialNamesAccepted
      status: "True"
      type: Established
    storedVersions:
    - v1
- apiVersion: v1
  kind: Namespace
  metadata:
    annotations:
      bespoke.dev/digest: 2eae5f11c7ad463e8d2a337474418f33
      bespoke.dev/owner-tier: "100"
      bespoke.dev/owner-work: dropped
      bespoke.dev/reference-kind: ManifestWork
      bespoke.dev/reference-name: dropped
      bespoke.dev/reference-tier: "100"
    creationTimestamp: "2026-12-31T19:42:41Z"
    labels:
      kubernetes.io/metadata.name: dropped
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
            k:{"uid":"7597498c-0e3e-489a-b8dd-994041d53e25"}: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:41Z"
    name: dropped
    ownerReferences:
    - apiVersion: work.open-cluster-management.io/v1
      kind: AppliedManifestWork
      name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-dropped
      uid: 7597498c-0e3e-489a-b8dd-994041d53e25
    resourceVersion: "736"
    uid: 75d677e5-d58b-4c50-a013-7cd1d00303d9
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    annotations:
      bespoke.dev/digest: 846b86f0fafb075941e2b49df1af6356
      bespoke.dev/owner-tier: "100"
      bespoke.dev/owner-work: held
      bespoke.dev/reference-kind: ManifestWork
      bespoke.dev/reference-name: held
      bespoke.dev/reference-tier: "100"
    creationTimestamp: "2026-12-31T19:42:41Z"
    labels:
      kubernetes.io/metadata.name: held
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
            k:{"uid":"6e8d6d23-9a06-432b-9b0f-82ad0d315f35"}: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:41Z"
    name: held
    ownerReferences:
    - apiVersion: work.open-cluster-management.io/v1
      kind: AppliedManifestWork
      name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-held
      uid: 6e8d6d23-9a06-432b-9b0f-82ad0d315f35
    resourceVersion: "732"
    uid: 8fe2b961-7bea-4ff7-ab1e-312d75e636e9
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    annotations:
      bespoke.dev/digest: 0212fbec305c9a8faa06011ec9b0e8cf
      bespoke.dev/owner-tier: "100"
      bespoke.dev/owner-work: jobs
      bespoke.dev/reference-kind: ManifestWork
      bespoke.dev/reference-name: jobs
      bespoke.dev/reference-tier: "100"
    creationTimestamp: "2026-12-31T19:42:41Z"
    labels:
      kubernetes.io/metadata.name: jobs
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
            k:{"uid":"2bfda3a0-3be0-40ab-852f-00db1cc2e1f2"}: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:41Z"
    name: jobs
    ownerReferences:
    - apiVersion: work.open-cluster-management.io/v1
      kind: AppliedManifestWork
      name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-jobs
      uid: 2bfda3a0-3be0-40ab-852f-00db1cc2e1f2
    resourceVersion: "731"
    uid: 6c825ac3-06be-4eee-bfff-aa17aa8321d7
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    annotations:
      bespoke.dev/digest: 87ab55ed692a4bf2fb7f6f0ceaab0b2c
      bespoke.dev/owner-tier: "100"
      bespoke.dev/owner-work: bundles
      bespoke.dev/reference-kind: Bundle
      bespoke.dev/reference-name: base
      bespoke.dev/reference-tier: "100"
    creationTimestamp: "2026-12-31T19:42:41Z"
    labels:
      kubernetes.io/metadata.name: platform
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
            k:{"uid":"cb29cff1-ea67-4c4a-abdb-942c204fb1d7"}: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:41Z"
    name: platform
    ownerReferences:
    - apiVersion: work.open-cluster-management.io/v1
      kind: AppliedManifestWork
      name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-bundles
      uid: cb29cff1-ea67-4c4a-abdb-942c204fb1d7
    resourceVersion: "720"
    uid: 06080148-1016-4526-84c1-ac4adc7d35b7
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    annotations:
      bespoke.dev/digest: 269e10c7b183acd7ccbcb7ca9ec70a94
      bespoke.dev/owner-tier: "100"
      bespoke.dev/owner-work: pools
      bespoke.dev/reference-kind: ManifestWork
      bespoke.dev/reference-name: pools
      bespoke.dev/reference-tier: "100"
    creationTimestamp: "2026-12-31T19:42:41Z"
    labels:
      kubernetes.io/metadata.name: pools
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
            k:{"uid":"91c865e7-da42-4a43-8921-0dc446bb4336"}: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:41Z"
    name: pools
    ownerReferences:
    - apiVersion: work.open-cluster-management.io/v1
      kind: AppliedManifestWork
      name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-pools
      uid: 91c865e7-da42-4a43-8921-0dc446bb4336
    resourceVersion: "712"
    uid: bb3954c7-74f3-4bea-ba6e-1cd5c652ab27
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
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
    creationTimestamp: "2026-12-31T19:42:42Z"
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
            k:{"uid":"01508bc7-76cc-4124-8c17-c90b735bda08"}: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:42Z"
    name: shop
    ownerReferences:
    - apiVersion: work.open-cluster-management.io/v1
      kind: AppliedManifestWork
      name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-shop-43da12fdb356
      uid: 01508bc7-76cc-4124-8c17-c90b735bda08
    resourceVersion: "796"
    uid: 36a97766-4225-4af5-a8c3-0cfe4b8ad4a7
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  kind: Namespace
  metadata:
    annotations:
      bespoke.dev/digest: 5ec4a62589359568887911b05268bfb7
      bespoke.dev/owner-tier: "100"
      bespoke.dev/owner-work: strategies
      bespoke.dev/reference-kind: ManifestWork
      bespoke.dev/reference-name: strategies
      bespoke.dev/reference-tier: "100"
    creationTimestamp: "2026-12-31T19:42:41Z"
    labels:
      kubernetes.io/metadata.name: strategies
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
            k:{"uid":"d8bba441-75f8-4f29-8a02-f85b24314e11"}: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:41Z"
    name: strategies
    ownerReferences:
    - apiVersion: work.open-cluster-management.io/v1
      kind: AppliedManifestWork
      name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-strategies
      uid: d8bba441-75f8-4f29-8a02-f85b24314e11
    resourceVersion: "728"
    uid: 483519ce-39fc-40af-bd3e-1a94781ee7c1
  spec:
    finalizers:
    - kubernetes
  status:
    phase: Active
- apiVersion: v1
  data:
    by: work
  kind: ConfigMap
  metadata:
    annotations:
      bespoke.dev/digest: f7d77a8a3c1284cad3b6ea33467ca3aa
      bespoke.dev/owner-tier: "100"
      bespoke.dev/owner-work: strategies
      bespoke.dev/reference-kind: ManifestWork
      bespoke.dev/reference-name: strategies
      bespoke.dev/reference-tier: "100"
    creationTimestamp: "2026-12-31T19:42:41Z"
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:by: {}
        f:metadata:
          f:annotations:
            .: {}
            f:bespoke.dev/digest: {}
            f:bespoke.dev/owner-tier: {}
            f:bespoke.dev/owner-work: {}
            f:bespoke.dev/reference-kind: {}
            f:bespoke.dev/reference-name: {}
            f:bespoke.dev/reference-tier: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:41Z"
    name: orphaned
    namespace: default
    resourceVersion: "760"
    uid: e6a6c0fa-c542-4ce5-94bc-19a466702abf
- apiVersion: v1
  data:
    revision: first
  kind: ConfigMap
  metadata:
    annotations:
      bespoke.dev/digest: 0666743954ba2515a0ed0af6369faba4
      bespoke.dev/owner-tier: "100"
      bespoke.dev/owner-work: held
      bespoke.dev/reference-kind: ManifestWork
      bespoke.dev/reference-name: held
      bespoke.dev/reference-tier: "100"
    creationTimestamp: "2026-12-31T19:42:41Z"
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:revision: {}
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
            k:{"uid":"6e8d6d23-9a06-432b-9b0f-82ad0d315f35"}: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:41Z"
    name: current
    namespace: held
    ownerReferences:
    - apiVersion: work.open-cluster-management.io/v1
      kind: AppliedManifestWork
      name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-held
      uid: 6e8d6d23-9a06-432b-9b0f-82ad0d315f35
    resourceVersion: "741"
    uid: caa80916-f5a6-42bb-9076-113c715ee08a
- apiVersion: v1
  data:
    revision: first
  kind: ConfigMap
  metadata:
    annotations:
      bespoke.dev/digest: 6efd83ef5a726be713bb99372f1cb5f1
      bespoke.dev/owner-tier: "100"
      bespoke.dev/owner-work: held
      bespoke.dev/reference-kind: ManifestWork
      bespoke.dev/reference-name: held
      bespoke.dev/reference-tier: "100"
    creationTimestamp: "2026-12-31T19:42:41Z"
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:revision: {}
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
            k:{"uid":"6e8d6d23-9a06-432b-9b0f-82ad0d315f35"}: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:41Z"
    name: obsolete
    namespace: held
    ownerReferences:
    - apiVersion: work.open-cluster-management.io/v1
      kind: AppliedManifestWork
      name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-held
      uid: 6e8d6d23-9a06-432b-9b0f-82ad0d315f35
    resourceVersion: "750"
    uid: 3dc00d3b-59b6-4bcc-b54b-fb997e2b86c8
- apiVersion: v1
  data:
    text: back soon
  kind: ConfigMap
  metadata:
    annotations:
      bespoke.dev/digest: ab82fde49f3307117124895f6bd7c9fb
      bespoke.dev/owner-tier: "10"
      bespoke.dev/owner-work: incident
      bespoke.dev/reference-kind: ManifestWork
      bespoke.dev/reference-name: incident
      bespoke.dev/reference-tier: "100"
    creationTimestamp: "2026-12-31T19:42:41Z"
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:text: {}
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
            k:{"uid":"b4b9df96-7b81-4aab-a7f6-3a22addf9ca0"}: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:41Z"
    name: banner
    namespace: platform
    ownerReferences:
    - apiVersion: work.open-cluster-management.io/v1
      kind: AppliedManifestWork
      name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-incident
      uid: b4b9df96-7b81-4aab-a7f6-3a22addf9ca0
    resourceVersion: "727"
    uid: ff5a292c-5230-4ee5-997f-a6eebdfafa4d
- apiVersion: v1
  data:
    from: overlay
  kind: ConfigMap
  metadata:
    annotations:
      bespoke.dev/digest: 5db0a4eaca5e9bc3e5779227038bbde1
      bespoke.dev/owner-tier: "100"
      bespoke.dev/owner-work: bundles
      bespoke.dev/reference-kind: Bundle
      bespoke.dev/reference-name: overlay
      bespoke.dev/reference-tier: "50"
    creationTimestamp: "2026-12-31T19:42:41Z"
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:from: {}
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
            k:{"uid":"cb29cff1-ea67-4c4a-abdb-942c204fb1d7"}: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:41Z"
    name: extra
    namespace: platform
    ownerReferences:
    - apiVersion: work.open-cluster-management.io/v1
      kind: AppliedManifestWork
      name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-bundles
      uid: cb29cff1-ea67-4c4a-abdb-942c204fb1d7
    resourceVersion: "735"
    uid: 4670e072-50db-426a-9a61-67defac7c612
- apiVersion: v1
  data:
    size: large
  kind: ConfigMap
  metadata:
    annotations:
      bespoke.dev/digest: 07f2b278472b0fd4db237b9eee11bce6
      bespoke.dev/owner-tier: "100"
      bespoke.dev/owner-work: bundles
      bespoke.dev/reference-kind: Bundle
      bespoke.dev/reference-name: overlay
      bespoke.dev/reference-tier: "50"
    creationTimestamp: "2026-12-31T19:42:41Z"
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          .: {}
          f:size: {}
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
            k:{"uid":"cb29cff1-ea67-4c4a-abdb-942c204fb1d7"}: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:41Z"
    name: limits
    namespace: platform
    ownerReferences:
    - apiVersion: work.open-cluster-management.io/v1
      kind: AppliedManifestWork
      name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-bundles
      uid: cb29cff1-ea67-4c4a-abdb-942c204fb1d7
    resourceVersion: "733"
    uid: 565370ad-9a5e-4aa0-83bb-7a23cecf2730
- apiVersion: v1
  data:
    debug: "true"
  kind: ConfigMap
  metadata:
    annotations:
      bespoke.dev/digest: 7001b5b3417ed5897ad022d1eefa46dc
      bespoke.dev/overrides: shop/debug
      bespoke.dev/owner-tier: "100"
      bespoke.dev/owner-work: shop-43da12fdb356
      bespoke.dev/reference-kind: ManifestWork
      bespoke.dev/reference-name: shop-43da12fdb356
      bespoke.dev/reference-tier: "100"
    creationTimestamp: "2026-12-31T19:42:42Z"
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
            f:bespoke.dev/overrides: {}
            f:bespoke.dev/owner-tier: {}
            f:bespoke.dev/owner-work: {}
            f:bespoke.dev/reference-kind: {}
            f:bespoke.dev/reference-name: {}
            f:bespoke.dev/reference-tier: {}
          f:ownerReferences:
            .: {}
            k:{"uid":"01508bc7-76cc-4124-8c17-c90b735bda08"}: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:42Z"
    name: settings
    namespace: shop
    ownerReferences:
    - apiVersion: work.open-cluster-management.io/v1
      kind: AppliedManifestWork
      name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-shop-43da12fdb356
      uid: 01508bc7-76cc-4124-8c17-c90b735bda08
    resourceVersion: "803"
    uid: 72aca27b-fcb4-44f0-807c-e7f76636b4c9
- apiVersion: v1
  data:
    by: hand
  kind: ConfigMap
  metadata:
    annotations:
      bespoke.dev/digest: d44d3aeb0fd084526a45240f442ac1bd
      bespoke.dev/owner-tier: "100"
      bespoke.dev/owner-work: strategies
      bespoke.dev/reference-kind: ManifestWork
      bespoke.dev/reference-name: strategies
      bespoke.dev/reference-tier: "100"
    creationTimestamp: "2026-12-31T19:42:41Z"
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data: {}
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
            k:{"uid":"d8bba441-75f8-4f29-8a02-f85b24314e11"}: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:41Z"
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:by: {}
      manager: upgrade.test
      operation: Update
      time: "2026-12-31T19:42:44Z"
    name: once
    namespace: strategies
    ownerReferences:
    - apiVersion: work.open-cluster-management.io/v1
      kind: AppliedManifestWork
      name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-strategies
      uid: d8bba441-75f8-4f29-8a02-f85b24314e11
    resourceVersion: "914"
    uid: 5caae7b7-4c19-478b-928a-18c602dd13e3
- apiVersion: v1
  data:
    generated: ZXhhbXBsZQ==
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
    creationTimestamp: "2026-12-31T19:42:42Z"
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
            k:{"uid":"01508bc7-76cc-4124-8c17-c90b735bda08"}: {}
        f:type: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:42Z"
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data:
          f:generated: {}
      manager: key-generator
      operation: Update
      time: "2026-12-31T19:42:44Z"
    name: keys
    namespace: shop
    ownerReferences:
    - apiVersion: work.open-cluster-management.io/v1
      kind: AppliedManifestWork
      name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-shop-43da12fdb356
      uid: 01508bc7-76cc-4124-8c17-c90b735bda08
    resourceVersion: "913"
    uid: 555fead5-4554-4c18-a94f-c0c035cde527
  type: Opaque
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    annotations:
      bespoke.dev/digest: 4e028a4f7d656f45f8216f53c1d73457
      bespoke.dev/owner-tier: "100"
      bespoke.dev/owner-work: dropped
      bespoke.dev/reference-kind: ManifestWork
      bespoke.dev/reference-name: dropped
      bespoke.dev/reference-tier: "100"
    creationTimestamp: "2026-12-31T19:42:41Z"
    finalizers:
    - kubernetes.io/pvc-protection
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
          f:ownerReferences:
            .: {}
            k:{"uid":"7597498c-0e3e-489a-b8dd-994041d53e25"}: {}
        f:spec:
          f:accessModes: {}
          f:resources:
            f:requests:
              .: {}
              f:storage: {}
          f:volumeMode: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:41Z"
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:phase: {}
      manager: upgrade.test
      operation: Update
      subresource: status
      time: "2026-12-31T19:42:44Z"
    name: data
    namespace: dropped
    ownerReferences:
    - apiVersion: work.open-cluster-management.io/v1
      kind: AppliedManifestWork
      name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-dropped
      uid: 7597498c-0e3e-489a-b8dd-994041d53e25
    resourceVersion: "910"
    uid: e1b3ff12-6884-462a-b2e4-1715dc3cbf3c
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 1Gi
    volumeMode: Filesystem
  status:
    phase: Bound
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    creationTimestamp: "2026-12-31T19:42:42Z"
    finalizers:
    - kubernetes.io/pvc-protection
    labels:
      app: db
      bespoke.dev/pool: blue
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            .: {}
            f:app: {}
            f:bespoke.dev/pool: {}
        f:spec:
          f:accessModes: {}
          f:resources:
            f:requests:
              .: {}
              f:storage: {}
          f:volumeMode: {}
      manager: kube-controller-manager
      operation: Update
      time: "2026-12-31T19:42:41Z"
    name: data-db-blue-0
    namespace: pools
    resourceVersion: "767"
    uid: df640edc-82d3-484c-9816-eaf8050c7540
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 1Gi
    volumeMode: Filesystem
  status:
    phase: Pending
- apiVersion: v1
  kind: PersistentVolumeClaim
  metadata:
    creationTimestamp: "2026-12-31T19:42:42Z"
    finalizers:
    - kubernetes.io/pvc-protection
    labels:
      app: db
      bespoke.dev/pool: green
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:labels:
            .: {}
            f:app: {}
            f:bespoke.dev/pool: {}
        f:spec:
          f:accessModes: {}
          f:resources:
            f:requests:
              .: {}
              f:storage: {}
          f:volumeMode: {}
      manager: kube-controller-manager
      operation: Update
      time: "2026-12-31T19:42:42Z"
    name: data-db-green-0
    namespace: pools
    resourceVersion: "805"
    uid: d65a7606-974a-48dd-ba00-aff75446fca2
  spec:
    accessModes:
    - ReadWriteOnce
    resources:
      requests:
        storage: 1Gi
    volumeMode: Filesystem
  status:
    phase: Pending
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      bespoke.dev/digest: 9254f6d19c89ed117dc092f500895320
      bespoke.dev/owner-tier: "100"
      bespoke.dev/owner-work: shop-43da12fdb356
      bespoke.dev/reference-kind: ManifestWork
      bespoke.dev/reference-name: shop-43da12fdb356
      bespoke.dev/reference-tier: "100"
      bespoke.dev/stated-replicas: "1"
      deployment.kubernetes.io/revision: "2"
    creationTimestamp: "2026-12-31T19:42:42Z"
    generation: 2
    managedFields:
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
      time: "2026-12-31T19:42:45Z"
    - apiVersion: apps/v1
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
            f:bespoke.dev/stated-replicas: {}
          f:ownerReferences:
            .: {}
            k:{"uid":"01508bc7-76cc-4124-8c17-c90b735bda08"}: {}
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
      time: "2026-12-31T19:42:45Z"
    name: web
    namespace: shop
    ownerReferences:
    - apiVersion: work.open-cluster-management.io/v1
      kind: AppliedManifestWork
      name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-shop-43da12fdb356
      uid: 01508bc7-76cc-4124-8c17-c90b735bda08
    resourceVersion: "950"
    uid: 13698c60-deb6-46a5-a624-4b4bf7ed1f88
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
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
          image: web:2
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
    availableReplicas: 1
    conditions:
    - lastTransitionTime: "2026-12-31T19:42:43Z"
      lastUpdateTime: "2026-12-31T19:42:43Z"
      message: Deployment has minimum availability.
      reason: MinimumReplicasAvailable
      status: "True"
      type: Available
    - lastTransitionTime: "2026-12-31T19:42:42Z"
      lastUpdateTime: "2026-12-31T19:42:45Z"
      message: ReplicaSet "web-f49488cf6" has successfully progressed.
      reason: NewReplicaSetAvailable
      status: "True"
      type: Progressing
    observedGeneration: 2
    readyReplicas: 1
    replicas: 1
    updatedReplicas: 1
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    annotations:
      bespoke.dev/digest: c11432c8d379f189feca193f316c1056
      bespoke.dev/owner-tier: "100"
      bespoke.dev/owner-work: strategies
      bespoke.dev/reference-kind: ManifestWork
      bespoke.dev/reference-name: strategies
      bespoke.dev/reference-tier: "100"
      deployment.kubernetes.io/revision: "1"
    creationTimestamp: "2026-12-31T19:42:42Z"
    generation: 1
    managedFields:
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:annotations:
            f:bespoke.dev/digest: {}
            f:bespoke.dev/owner-tier: {}
            f:bespoke.dev/owner-work: {}
            f:bespoke.dev/reference-kind: {}
            f:bespoke.dev/reference-name: {}
            f:bespoke.dev/reference-tier: {}
          f:ownerReferences:
            k:{"uid":"d8bba441-75f8-4f29-8a02-f85b24314e11"}: {}
        f:spec:
          f:selector: {}
          f:template:
            f:metadata:
              f:labels:
                f:app: {}
            f:spec:
              f:containers:
                k:{"name":"api"}:
                  .: {}
                  f:envFrom: {}
                  f:image: {}
                  f:name: {}
      manager: work-agent
      operation: Apply
      time: "2026-12-31T19:42:42Z"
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
      time: "2026-12-31T19:42:42Z"
    name: api
    namespace: strategies
    ownerReferences:
    - apiVersion: work.open-cluster-management.io/v1
      kind: AppliedManifestWork
      name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-strategies
      uid: d8bba441-75f8-4f29-8a02-f85b24314e11
    resourceVersion: "839"
    uid: d9a8287d-9f15-4f2e-afc7-ebaf7f15ad8a
  spec:
    progressDeadlineSeconds: 600
    replicas: 1
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: api
    strategy:
      rollingUpdate:
        maxSurge: 25%
        maxUnavailable: 25%
      type: RollingUpdate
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
          imagePullPolicy: IfNotPresent
          name: api
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    availableReplicas: 1
    conditions:
    - lastTransitionTime: "2026-12-31T19:42:42Z"
      lastUpdateTime: "2026-12-31T19:42:42Z"
      message: Deployment has minimum availability.
      reason: MinimumReplicasAvailable
      status: "True"
      type: Available
    - lastTransitionTime: "2026-12-31T19:42:42Z"
      lastUpdateTime: "2026-12-31T19:42:42Z"
      message: ReplicaSet "api-78ddbcb79f" has successfully progressed.
      reason: NewReplicaSetAvailable
      status: "True"
      type: Progressing
    observedGeneration: 1
    readyReplicas: 1
    replicas: 1
    updatedReplicas: 1
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    annotations:
      bespoke.dev/digest: 6640648506cda8eddb761a69e67dce0f
      bespoke.dev/owner-tier: "100"
      bespoke.dev/owner-work: shop-43da12fdb356
      bespoke.dev/reference-kind: ManifestWork
      bespoke.dev/reference-name: shop-43da12fdb356
      bespoke.dev/reference-tier: "100"
      bespoke.dev/stated-replicas: "1"
      deployment.kubernetes.io/desired-replicas: "1"
      deployment.kubernetes.io/max-replicas: "2"
      deployment.kubernetes.io/revision: "1"
    creationTimestamp: "2026-12-31T19:42:42Z"
    generation: 2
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
            k:{"uid":"13698c60-deb6-46a5-a624-4b4bf7ed1f88"}: {}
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
      time: "2026-12-31T19:42:45Z"
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:observedGeneration: {}
          f:replicas: {}
      manager: kube-controller-manager
      operation: Update
      subresource: status
      time: "2026-12-31T19:42:45Z"
    name: web-6fbd786b47
    namespace: shop
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: Deployment
      name: web
      uid: 13698c60-deb6-46a5-a624-4b4bf7ed1f88
    resourceVersion: "949"
    uid: 50e69547-99ff-49ff-a650-c01fe0ba5425
  spec:
    replicas: 0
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
    observedGeneration: 2
    replicas: 0
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    annotations:
      bespoke.dev/digest: 9254f6d19c89ed117dc092f500895320
      bespoke.dev/owner-tier: "100"
      bespoke.dev/owner-work: shop-43da12fdb356
      bespoke.dev/reference-kind: ManifestWork
      bespoke.dev/reference-name: shop-43da12fdb356
      bespoke.dev/reference-tier: "100"
      bespoke.dev/stated-replicas: "1"
      deployment.kubernetes.io/desired-replicas: "1"
      deployment.kubernetes.io/max-replicas: "2"
      deployment.kubernetes.io/revision: "2"
    creationTimestamp: "2026-12-31T19:42:45Z"
    generation: 1
    labels:
      app: web
      pod-template-hash: f49488cf6
    managedFields:
    - apiVersion: apps/v1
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
            k:{"uid":"13698c60-deb6-46a5-a624-4b4bf7ed1f88"}: {}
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
      time: "2026-12-31T19:42:45Z"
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
      time: "2026-12-31T19:42:45Z"
    name: web-f49488cf6
    namespace: shop
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: Deployment
      name: web
      uid: 13698c60-deb6-46a5-a624-4b4bf7ed1f88
    resourceVersion: "937"
    uid: d96db18d-4c0e-4595-88ac-0510b1ad10c0
  spec:
    replicas: 1
    selector:
      matchLabels:
        app: web
        pod-template-hash: f49488cf6
    template:
      metadata:
        labels:
          app: web
          pod-template-hash: f49488cf6
      spec:
        containers:
        - envFrom:
          - configMapRef:
              name: settings
          - secretRef:
              name: keys
          image: web:2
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
    availableReplicas: 1
    fullyLabeledReplicas: 1
    observedGeneration: 1
    readyReplicas: 1
    replicas: 1
- apiVersion: apps/v1
  kind: ReplicaSet
  metadata:
    annotations:
      bespoke.dev/digest: c11432c8d379f189feca193f316c1056
      bespoke.dev/owner-tier: "100"
      bespoke.dev/owner-work: strategies
      bespoke.dev/reference-kind: ManifestWork
      bespoke.dev/reference-name: strategies
      bespoke.dev/reference-tier: "100"
      deployment.kubernetes.io/desired-replicas: "1"
      deployment.kubernetes.io/max-replicas: "2"
      deployment.kubernetes.io/revision: "1"
    creationTimestamp: "2026-12-31T19:42:42Z"
    generation: 1
    labels:
      app: api
      pod-template-hash: 78ddbcb79f
    managedFields:
    - apiVersion: apps/v1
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
            f:deployment.kubernetes.io/desired-replicas: {}
            f:deployment.kubernetes.io/max-replicas: {}
            f:deployment.kubernetes.io/revision: {}
          f:labels:
            .: {}
            f:app: {}
            f:pod-template-hash: {}
          f:ownerReferences:
            .: {}
            k:{"uid":"d9a8287d-9f15-4f2e-afc7-ebaf7f15ad8a"}: {}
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
                k:{"name":"api"}:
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
      time: "2026-12-31T19:42:42Z"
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
      time: "2026-12-31T19:42:42Z"
    name: api-78ddbcb79f
    namespace: strategies
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: Deployment
      name: api
      uid: d9a8287d-9f15-4f2e-afc7-ebaf7f15ad8a
    resourceVersion: "834"
    uid: 28943482-07b5-412c-9eb8-eaa36c486ea5
  spec:
    replicas: 1
    selector:
      matchLabels:
        app: api
        pod-template-hash: 78ddbcb79f
    template:
      metadata:
        labels:
          app: api
          pod-template-hash: 78ddbcb79f
      spec:
        containers:
        - envFrom:
          - configMapRef:
              name: once
          image: api:1
          imagePullPolicy: IfNotPresent
          name: api
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    availableReplicas: 1
    fullyLabeledReplicas: 1
    observedGeneration: 1
    readyReplicas: 1
    replicas: 1
- apiVersion: apps/v1
  kind: StatefulSet
  metadata:
    annotations:
      bespoke.dev/digest: bb5fdffa0bff4373b9953d1c7d478f8f
      bespoke.dev/overrides: pools/split
      bespoke.dev/owner-tier: "100"
      bespoke.dev/owner-work: pools
      bespoke.dev/reference-kind: ManifestWork
      bespoke.dev/reference-name: pools
      bespoke.dev/reference-tier: "100"
      bespoke.dev/stated-replicas: "1"
    creationTimestamp: "2026-12-31T19:42:41Z"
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
            k:{"uid":"91c865e7-da42-4a43-8921-0dc446bb4336"}: {}
        f:spec:
          f:persistentVolumeClaimRetentionPolicy:
            .: {}
            f:whenDeleted: {}
            f:whenScaled: {}
          f:podManagementPolicy: {}
          f:replicas: {}
          f:revisionHistoryLimit: {}
          f:selector: {}
          f:template:
            f:metadata:
              f:labels:
                .: {}
                f:app: {}
                f:bespoke.dev/pool: {}
            f:spec:
              f:containers:
                k:{"name":"db"}:
                  .: {}
                  f:image: {}
                  f:imagePullPolicy: {}
                  f:name: {}
                  f:resources: {}
                  f:terminationMessagePath: {}
                  f:terminationMessagePolicy: {}
              f:dnsPolicy: {}
              f:nodeSelector: {}
              f:restartPolicy: {}
              f:schedulerName: {}
              f:securityContext: {}
              f:terminationGracePeriodSeconds: {}
          f:updateStrategy:
            f:rollingUpdate:
              .: {}
              f:partition: {}
            f:type: {}
          f:volumeClaimTemplates: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:41Z"
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:availableReplicas: {}
          f:collisionCount: {}
          f:currentReplicas: {}
          f:currentRevision: {}
          f:observedGeneration: {}
          f:readyReplicas: {}
          f:replicas: {}
          f:updateRevision: {}
          f:updatedReplicas: {}
      manager: kube-controller-manager
      operation: Update
      subresource: status
      time: "2026-12-31T19:42:42Z"
    name: db-blue
    namespace: pools
    ownerReferences:
    - apiVersion: work.open-cluster-management.io/v1
      kind: AppliedManifestWork
      name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-pools
      uid: 91c865e7-da42-4a43-8921-0dc446bb4336
    resourceVersion: "829"
    uid: fd4a487b-280e-4d57-91cb-6b86de5657fc
  spec:
    persistentVolumeClaimRetentionPolicy:
      whenDeleted: Retain
      whenScaled: Retain
    podManagementPolicy: OrderedReady
    replicas: 1
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: db
        bespoke.dev/pool: blue
    serviceName: ""
    template:
      metadata:
        labels:
          app: db
          bespoke.dev/pool: blue
      spec:
        containers:
        - image: db:1
          imagePullPolicy: IfNotPresent
          name: db
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        nodeSelector:
          pool: m6
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
    updateStrategy:
      rollingUpdate:
        partition: 0
      type: RollingUpdate
    volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes:
        - ReadWriteOnce
        resources:
          requests:
            storage: 1Gi
        volumeMode: Filesystem
      status:
        phase: Pending
  status:
    availableReplicas: 1
    collisionCount: 0
    currentReplicas: 1
    currentRevision: db-blue-5df4d6975
    observedGeneration: 1
    readyReplicas: 1
    replicas: 1
    updateRevision: db-blue-5df4d6975
    updatedReplicas: 1
- apiVersion: apps/v1
  kind: StatefulSet
  metadata:
    annotations:
      bespoke.dev/digest: 4d2bfda9d0b606526d2dc42688e95e10
      bespoke.dev/overrides: pools/split
      bespoke.dev/owner-tier: "100"
      bespoke.dev/owner-work: pools
      bespoke.dev/reference-kind: ManifestWork
      bespoke.dev/reference-name: pools
      bespoke.dev/reference-tier: "100"
      bespoke.dev/stated-replicas: "1"
    creationTimestamp: "2026-12-31T19:42:42Z"
    generation: 1
    managedFields:
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:availableReplicas: {}
          f:collisionCount: {}
          f:currentReplicas: {}
          f:currentRevision: {}
          f:observedGeneration: {}
          f:readyReplicas: {}
          f:replicas: {}
          f:updateRevision: {}
          f:updatedReplicas: {}
      manager: kube-controller-manager
      operation: Update
      subresource: status
      time: "2026-12-31T19:42:42Z"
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
            k:{"uid":"91c865e7-da42-4a43-8921-0dc446bb4336"}: {}
        f:spec:
          f:persistentVolumeClaimRetentionPolicy:
            .: {}
            f:whenDeleted: {}
            f:whenScaled: {}
          f:podManagementPolicy: {}
          f:replicas: {}
          f:revisionHistoryLimit: {}
          f:selector: {}
          f:template:
            f:metadata:
              f:labels:
                .: {}
                f:app: {}
                f:bespoke.dev/pool: {}
            f:spec:
              f:containers:
                k:{"name":"db"}:
                  .: {}
                  f:image: {}
                  f:imagePullPolicy: {}
                  f:name: {}
                  f:resources: {}
                  f:terminationMessagePath: {}
                  f:terminationMessagePolicy: {}
              f:dnsPolicy: {}
              f:nodeSelector: {}
              f:restartPolicy: {}
              f:schedulerName: {}
              f:securityContext: {}
              f:terminationGracePeriodSeconds: {}
          f:updateStrategy:
            f:rollingUpdate:
              .: {}
              f:partition: {}
            f:type: {}
          f:volumeClaimTemplates: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:42Z"
    name: db-green
    namespace: pools
    ownerReferences:
    - apiVersion: work.open-cluster-management.io/v1
      kind: AppliedManifestWork
      name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-pools
      uid: 91c865e7-da42-4a43-8921-0dc446bb4336
    resourceVersion: "841"
    uid: 0d088d0d-0c27-4b63-8c75-c09fe53bcce6
  spec:
    persistentVolumeClaimRetentionPolicy:
      whenDeleted: Retain
      whenScaled: Retain
    podManagementPolicy: OrderedReady
    replicas: 1
    revisionHistoryLimit: 10
    selector:
      matchLabels:
        app: db
        bespoke.dev/pool: green
    serviceName: ""
    template:
      metadata:
        labels:
          app: db
          bespoke.dev/pool: green
      spec:
        containers:
        - image: db:1
          imagePullPolicy: IfNotPresent
          name: db
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        nodeSelector:
          pool: m7
        restartPolicy: Always
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
    updateStrategy:
      rollingUpdate:
        partition: 0
      type: RollingUpdate
    volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata:
        name: data
      spec:
        accessModes:
        - ReadWriteOnce
        resources:
          requests:
            storage: 1Gi
        volumeMode: Filesystem
      status:
        phase: Pending
  status:
    availableReplicas: 1
    collisionCount: 0
    currentReplicas: 1
    currentRevision: db-green-b599d47cf
    observedGeneration: 1
    readyReplicas: 1
    replicas: 1
    updateRevision: db-green-b599d47cf
    updatedReplicas: 1
- apiVersion: apps/v1
  data:
    spec:
      template:
        $patch: replace
        metadata:
          labels:
            app: db
            bespoke.dev/pool: blue
        spec:
          containers:
          - image: db:1
            imagePullPolicy: IfNotPresent
            name: db
            resources: {}
            terminationMessagePath: /dev/termination-log
            terminationMessagePolicy: File
          dnsPolicy: ClusterFirst
          nodeSelector:
            pool: m6
          restartPolicy: Always
          schedulerName: default-scheduler
          securityContext: {}
          terminationGracePeriodSeconds: 30
  kind: ControllerRevision
  metadata:
    annotations:
      bespoke.dev/digest: bb5fdffa0bff4373b9953d1c7d478f8f
      bespoke.dev/overrides: pools/split
      bespoke.dev/owner-tier: "100"
      bespoke.dev/owner-work: pools
      bespoke.dev/reference-kind: ManifestWork
      bespoke.dev/reference-name: pools
      bespoke.dev/reference-tier: "100"
      bespoke.dev/stated-replicas: "1"
    creationTimestamp: "2026-12-31T19:42:41Z"
    labels:
      app: db
      bespoke.dev/pool: blue
      controller.kubernetes.io/hash: 5df4d6975
    managedFields:
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data: {}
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
          f:labels:
            .: {}
            f:app: {}
            f:bespoke.dev/pool: {}
            f:controller.kubernetes.io/hash: {}
          f:ownerReferences:
            .: {}
            k:{"uid":"fd4a487b-280e-4d57-91cb-6b86de5657fc"}: {}
        f:revision: {}
      manager: kube-controller-manager
      operation: Update
      time: "2026-12-31T19:42:41Z"
    name: db-blue-5df4d6975
    namespace: pools
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: StatefulSet
      name: db-blue
      uid: fd4a487b-280e-4d57-91cb-6b86de5657fc
    resourceVersion: "746"
    uid: 6fdedf62-7f1a-4e78-abf5-5653b9cd0b73
  revision: 1
- apiVersion: apps/v1
  data:
    spec:
      template:
        $patch: replace
        metadata:
          labels:
            app: db
            bespoke.dev/pool: green
        spec:
          containers:
          - image: db:1
            imagePullPolicy: IfNotPresent
            name: db
            resources: {}
            terminationMessagePath: /dev/termination-log
            terminationMessagePolicy: File
          dnsPolicy: ClusterFirst
          nodeSelector:
            pool: m7
          restartPolicy: Always
          schedulerName: default-scheduler
          securityContext: {}
          terminationGracePeriodSeconds: 30
  kind: ControllerRevision
  metadata:
    annotations:
      bespoke.dev/digest: 4d2bfda9d0b606526d2dc42688e95e10
      bespoke.dev/overrides: pools/split
      bespoke.dev/owner-tier: "100"
      bespoke.dev/owner-work: pools
      bespoke.dev/reference-kind: ManifestWork
      bespoke.dev/reference-name: pools
      bespoke.dev/reference-tier: "100"
      bespoke.dev/stated-replicas: "1"
    creationTimestamp: "2026-12-31T19:42:42Z"
    labels:
      app: db
      bespoke.dev/pool: green
      controller.kubernetes.io/hash: b599d47cf
    managedFields:
    - apiVersion: apps/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:data: {}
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
          f:labels:
            .: {}
            f:app: {}
            f:bespoke.dev/pool: {}
            f:controller.kubernetes.io/hash: {}
          f:ownerReferences:
            .: {}
            k:{"uid":"0d088d0d-0c27-4b63-8c75-c09fe53bcce6"}: {}
        f:revision: {}
      manager: kube-controller-manager
      operation: Update
      time: "2026-12-31T19:42:42Z"
    name: db-green-b599d47cf
    namespace: pools
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: StatefulSet
      name: db-green
      uid: 0d088d0d-0c27-4b63-8c75-c09fe53bcce6
    resourceVersion: "795"
    uid: 8a5ba38b-2752-44fa-8bd3-b842fe4915d4
  revision: 1
- apiVersion: batch/v1
  kind: Job
  metadata:
    annotations:
      bespoke.dev/digest: d535d7af4c02a3b1714607ea338285cc
      bespoke.dev/owner-tier: "100"
      bespoke.dev/owner-work: jobs
      bespoke.dev/reference-kind: ManifestWork
      bespoke.dev/reference-name: jobs
      bespoke.dev/reference-tier: "100"
    creationTimestamp: "2026-12-31T19:42:41Z"
    generation: 1
    labels:
      batch.kubernetes.io/controller-uid: ab84c8b5-d50f-42e4-bea4-a086eba55882
      batch.kubernetes.io/job-name: seed
      controller-uid: ab84c8b5-d50f-42e4-bea4-a086eba55882
      job-name: seed
    managedFields:
    - apiVersion: batch/v1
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
          f:ownerReferences:
            .: {}
            k:{"uid":"2bfda3a0-3be0-40ab-852f-00db1cc2e1f2"}: {}
        f:spec:
          f:backoffLimit: {}
          f:completionMode: {}
          f:completions: {}
          f:manualSelector: {}
          f:parallelism: {}
          f:podReplacementPolicy: {}
          f:suspend: {}
          f:template:
            f:spec:
              f:containers:
                k:{"name":"run"}:
                  .: {}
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
      time: "2026-12-31T19:42:41Z"
    - apiVersion: batch/v1
      fieldsType: FieldsV1
      fieldsV1:
        f:status:
          f:completionTime: {}
          f:conditions: {}
          f:ready: {}
          f:startTime: {}
          f:succeeded: {}
          f:terminating: {}
          f:uncountedTerminatedPods: {}
      manager: kube-controller-manager
      operation: Update
      subresource: status
      time: "2026-12-31T19:42:43Z"
    name: seed
    namespace: jobs
    ownerReferences:
    - apiVersion: work.open-cluster-management.io/v1
      kind: AppliedManifestWork
      name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-jobs
      uid: 2bfda3a0-3be0-40ab-852f-00db1cc2e1f2
    resourceVersion: "854"
    uid: ab84c8b5-d50f-42e4-bea4-a086eba55882
  spec:
    backoffLimit: 6
    completionMode: NonIndexed
    completions: 1
    manualSelector: false
    parallelism: 1
    podReplacementPolicy: TerminatingOrFailed
    selector:
      matchLabels:
        batch.kubernetes.io/controller-uid: ab84c8b5-d50f-42e4-bea4-a086eba55882
    suspend: false
    template:
      metadata:
        labels:
          batch.kubernetes.io/controller-uid: ab84c8b5-d50f-42e4-bea4-a086eba55882
          batch.kubernetes.io/job-name: seed
          controller-uid: ab84c8b5-d50f-42e4-bea4-a086eba55882
          job-name: seed
      spec:
        containers:
        - image: seed:1
          imagePullPolicy: IfNotPresent
          name: run
          resources: {}
          terminationMessagePath: /dev/termination-log
          terminationMessagePolicy: File
        dnsPolicy: ClusterFirst
        restartPolicy: Never
        schedulerName: default-scheduler
        securityContext: {}
        terminationGracePeriodSeconds: 30
  status:
    completionTime: "2026-12-31T19:42:43Z"
    conditions:
    - lastProbeTime: "2026-12-31T19:42:43Z"
      lastTransitionTime: "2026-12-31T19:42:43Z"
      message: Reached expected number of succeeded pods
      reason: CompletionsReached
      status: "True"
      type: SuccessCriteriaMet
    - lastProbeTime: "2026-12-31T19:42:43Z"
      lastTransitionTime: "2026-12-31T19:42:43Z"
      message: Reached expected number of succeeded pods
      reason: CompletionsReached
      status: "True"
      type: Complete
    ready: 0
    startTime: "2026-12-31T19:42:41Z"
    succeeded: 1
    terminating: 0
    uncountedTerminatedPods: {}
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-12-31T19:42:41Z"
    generateName: seed-
    generation: 1
    labels:
      batch.kubernetes.io/controller-uid: ab84c8b5-d50f-42e4-bea4-a086eba55882
      batch.kubernetes.io/job-name: seed
      controller-uid: ab84c8b5-d50f-42e4-bea4-a086eba55882
      job-name: seed
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:generateName: {}
          f:labels:
            .: {}
            f:batch.kubernetes.io/controller-uid: {}
            f:batch.kubernetes.io/job-name: {}
            f:controller-uid: {}
            f:job-name: {}
          f:ownerReferences:
            .: {}
            k:{"uid":"ab84c8b5-d50f-42e4-bea4-a086eba55882"}: {}
        f:spec:
          f:containers:
            k:{"name":"run"}:
              .: {}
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
      time: "2026-12-31T19:42:41Z"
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
      time: "2026-12-31T19:42:42Z"
    name: seed-zd57j
    namespace: jobs
    ownerReferences:
    - apiVersion: batch/v1
      blockOwnerDeletion: true
      controller: true
      kind: Job
      name: seed
      uid: ab84c8b5-d50f-42e4-bea4-a086eba55882
    resourceVersion: "851"
    uid: cfa4026b-835c-4884-b78f-4ee574ac9899
  spec:
    containers:
    - image: seed:1
      imagePullPolicy: IfNotPresent
      name: run
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: node
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Never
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
      lastTransitionTime: "2026-12-31T19:42:42Z"
      status: "True"
      type: PodScheduled
    - lastProbeTime: null
      lastTransitionTime: "2026-12-31T19:42:42Z"
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-31T19:42:42Z"
      status: "False"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-31T19:42:42Z"
      status: "False"
      type: Ready
    containerStatuses:
    - image: seed:1
      imageID: ""
      lastState: {}
      name: run
      ready: false
      restartCount: 0
      state:
        terminated:
          exitCode: 0
          finishedAt: "2026-12-31T19:42:42Z"
          reason: Completed
          startedAt: "2026-12-31T19:42:42Z"
    phase: Succeeded
    qosClass: BestEffort
    startTime: "2026-12-31T19:42:42Z"
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-12-31T19:42:42Z"
    generateName: db-blue-
    generation: 1
    labels:
      app: db
      apps.kubernetes.io/pod-index: "0"
      bespoke.dev/pool: blue
      controller-revision-hash: db-blue-5df4d6975
      statefulset.kubernetes.io/pod-name: db-blue-0
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:generateName: {}
          f:labels:
            .: {}
            f:app: {}
            f:apps.kubernetes.io/pod-index: {}
            f:bespoke.dev/pool: {}
            f:controller-revision-hash: {}
            f:statefulset.kubernetes.io/pod-name: {}
          f:ownerReferences:
            .: {}
            k:{"uid":"fd4a487b-280e-4d57-91cb-6b86de5657fc"}: {}
        f:spec:
          f:containers:
            k:{"name":"db"}:
              .: {}
              f:image: {}
              f:imagePullPolicy: {}
              f:name: {}
              f:resources: {}
              f:terminationMessagePath: {}
              f:terminationMessagePolicy: {}
          f:dnsPolicy: {}
          f:enableServiceLinks: {}
          f:hostname: {}
          f:nodeSelector: {}
          f:restartPolicy: {}
          f:schedulerName: {}
          f:securityContext: {}
          f:terminationGracePeriodSeconds: {}
          f:volumes:
            .: {}
            k:{"name":"data"}:
              .: {}
              f:name: {}
              f:persistentVolumeClaim:
                .: {}
                f:claimName: {}
      manager: kube-controller-manager
      operation: Update
      time: "2026-12-31T19:42:42Z"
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
      time: "2026-12-31T19:42:42Z"
    name: db-blue-0
    namespace: pools
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: StatefulSet
      name: db-blue
      uid: fd4a487b-280e-4d57-91cb-6b86de5657fc
    resourceVersion: "812"
    uid: 14d4ea4e-3128-4bc2-8704-f1e95c17cf44
  spec:
    containers:
    - image: db:1
      imagePullPolicy: IfNotPresent
      name: db
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    hostname: db-blue-0
    nodeName: node
    nodeSelector:
      pool: m6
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
    volumes:
    - name: data
      persistentVolumeClaim:
        claimName: data-db-blue-0
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-31T19:42:42Z"
      status: "True"
      type: PodScheduled
    - lastProbeTime: null
      lastTransitionTime: "2026-12-31T19:42:42Z"
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-31T19:42:42Z"
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-31T19:42:42Z"
      status: "True"
      type: Ready
    containerStatuses:
    - image: db:1
      imageID: ""
      lastState: {}
      name: db
      ready: true
      restartCount: 0
      state:
        running:
          startedAt: "2026-12-31T19:42:42Z"
    phase: Running
    qosClass: BestEffort
    startTime: "2026-12-31T19:42:42Z"
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-12-31T19:42:42Z"
    generateName: db-green-
    generation: 1
    labels:
      app: db
      apps.kubernetes.io/pod-index: "0"
      bespoke.dev/pool: green
      controller-revision-hash: db-green-b599d47cf
      statefulset.kubernetes.io/pod-name: db-green-0
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1:
        f:metadata:
          f:generateName: {}
          f:labels:
            .: {}
            f:app: {}
            f:apps.kubernetes.io/pod-index: {}
            f:bespoke.dev/pool: {}
            f:controller-revision-hash: {}
            f:statefulset.kubernetes.io/pod-name: {}
          f:ownerReferences:
            .: {}
            k:{"uid":"0d088d0d-0c27-4b63-8c75-c09fe53bcce6"}: {}
        f:spec:
          f:containers:
            k:{"name":"db"}:
              .: {}
              f:image: {}
              f:imagePullPolicy: {}
              f:name: {}
              f:resources: {}
              f:terminationMessagePath: {}
              f:terminationMessagePolicy: {}
          f:dnsPolicy: {}
          f:enableServiceLinks: {}
          f:hostname: {}
          f:nodeSelector: {}
          f:restartPolicy: {}
          f:schedulerName: {}
          f:securityContext: {}
          f:terminationGracePeriodSeconds: {}
          f:volumes:
            .: {}
            k:{"name":"data"}:
              .: {}
              f:name: {}
              f:persistentVolumeClaim:
                .: {}
                f:claimName: {}
      manager: kube-controller-manager
      operation: Update
      time: "2026-12-31T19:42:42Z"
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
      time: "2026-12-31T19:42:42Z"
    name: db-green-0
    namespace: pools
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: StatefulSet
      name: db-green
      uid: 0d088d0d-0c27-4b63-8c75-c09fe53bcce6
    resourceVersion: "837"
    uid: 02660bd2-0dc9-4be0-8c62-1f86026b8e3d
  spec:
    containers:
    - image: db:1
      imagePullPolicy: IfNotPresent
      name: db
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    hostname: db-green-0
    nodeName: node
    nodeSelector:
      pool: m7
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
    volumes:
    - name: data
      persistentVolumeClaim:
        claimName: data-db-green-0
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: "2026-12-31T19:42:42Z"
      status: "True"
      type: PodScheduled
    - lastProbeTime: null
      lastTransitionTime: "2026-12-31T19:42:42Z"
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-31T19:42:42Z"
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-31T19:42:42Z"
      status: "True"
      type: Ready
    containerStatuses:
    - image: db:1
      imageID: ""
      lastState: {}
      name: db
      ready: true
      restartCount: 0
      state:
        running:
          startedAt: "2026-12-31T19:42:42Z"
    phase: Running
    qosClass: BestEffort
    startTime: "2026-12-31T19:42:42Z"
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-12-31T19:42:45Z"
    generateName: web-f49488cf6-
    generation: 1
    labels:
      app: web
      pod-template-hash: f49488cf6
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
            k:{"uid":"d96db18d-4c0e-4595-88ac-0510b1ad10c0"}: {}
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
      time: "2026-12-31T19:42:45Z"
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
      time: "2026-12-31T19:42:45Z"
    name: web-f49488cf6-bssmk
    namespace: shop
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: ReplicaSet
      name: web-f49488cf6
      uid: d96db18d-4c0e-4595-88ac-0510b1ad10c0
    resourceVersion: "936"
    uid: 7ded9612-5957-467d-8c0c-80707aa4c0e1
  spec:
    containers:
    - envFrom:
      - configMapRef:
          name: settings
      - secretRef:
          name: keys
      image: web:2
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
      lastTransitionTime: "2026-12-31T19:42:45Z"
      status: "True"
      type: PodScheduled
    - lastProbeTime: null
      lastTransitionTime: "2026-12-31T19:42:45Z"
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-31T19:42:45Z"
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-31T19:42:45Z"
      status: "True"
      type: Ready
    containerStatuses:
    - image: web:2
      imageID: ""
      lastState: {}
      name: web
      ready: true
      restartCount: 0
      state:
        running:
          startedAt: "2026-12-31T19:42:45Z"
    phase: Running
    qosClass: BestEffort
    startTime: "2026-12-31T19:42:45Z"
- apiVersion: v1
  kind: Pod
  metadata:
    creationTimestamp: "2026-12-31T19:42:42Z"
    generateName: api-78ddbcb79f-
    generation: 1
    labels:
      app: api
      pod-template-hash: 78ddbcb79f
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
            k:{"uid":"28943482-07b5-412c-9eb8-eaa36c486ea5"}: {}
        f:spec:
          f:containers:
            k:{"name":"api"}:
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
      time: "2026-12-31T19:42:42Z"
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
      time: "2026-12-31T19:42:42Z"
    name: api-78ddbcb79f-z5pgk
    namespace: strategies
    ownerReferences:
    - apiVersion: apps/v1
      blockOwnerDeletion: true
      controller: true
      kind: ReplicaSet
      name: api-78ddbcb79f
      uid: 28943482-07b5-412c-9eb8-eaa36c486ea5
    resourceVersion: "831"
    uid: 51e089e9-cc5f-458b-89e0-10ed8e885faf
  spec:
    containers:
    - envFrom:
      - configMapRef:
          name: once
      image: api:1
      imagePullPolicy: IfNotPresent
      name: api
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
      lastTransitionTime: "2026-12-31T19:42:42Z"
      status: "True"
      type: PodScheduled
    - lastProbeTime: null
      lastTransitionTime: "2026-12-31T19:42:42Z"
      status: "True"
      type: Initialized
    - lastProbeTime: null
      lastTransitionTime: "2026-12-31T19:42:42Z"
      status: "True"
      type: ContainersReady
    - lastProbeTime: null
      lastTransitionTime: "2026-12-31T19:42:42Z"
      status: "True"
      type: Ready
    containerStatuses:
    - image: api:1
      imageID: ""
      lastState: {}
      name: api
      ready: true
      restartCount: 0
      state:
        running:
          startedAt: "2026-12-31T19:42:42Z"
    phase: Running
    qosClass: BestEffort
    startTime: "2026-12-31T19:42:42Z"
- apiVersion: example.com/v1
  kind: Widget
  metadata:
    annotations:
      bespoke.dev/digest: 50fdb9424b0887467a8a93bfeaa5a364
      bespoke.dev/owner-tier: "100"
      bespoke.dev/owner-work: strategies
      bespoke.dev/reference-kind: ManifestWork
      bespoke.dev/reference-name: strategies
      bespoke.dev/reference-tier: "100"
    creationTimestamp: "2026-12-31T19:42:44Z"
    generation: 1
    managedFields:
    - apiVersion: example.com/v1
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
          f:ownerReferences:
            .: {}
            k:{"uid":"d8bba441-75f8-4f29-8a02-f85b24314e11"}: {}
        f:spec:
          .: {}
          f:teeth: {}
      manager: work-agent
      operation: Update
      time: "2026-12-31T19:42:44Z"
    name: gear
    namespace: strategies
    ownerReferences:
    - apiVersion: work.open-cluster-management.io/v1
      kind: AppliedManifestWork
      name: c5788ca1da75e5d899a882668694a8b8da1d73591e84f57e677d2ff211136356-strategies
      uid: d8bba441-75f8-4f29-8a02-f85b24314e11
    resourceVersion: "901"
    uid: b031735e-4f97-4c0a-b3eb-9a892f3b3f41
  spec:
    teeth: 12
recorded: "2026-12-31T19:42:48Z"
