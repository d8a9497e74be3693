apiVersion: v2
name: bespoke-hub
description: OverrideSets on the hub and, for a hub without Open Cluster Management, placements and rollouts
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
