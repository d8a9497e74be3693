apiVersion: v2
name: bespoke-agent
description: Bespoke's work agent, for a cluster that an Open Cluster Management hub or a standalone hub manages
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
