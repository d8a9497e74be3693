# A Prometheus rule file for the standalone hub. docs/operations.md says what to do about each alert.
groups:
- name: bespoke-hub
  rules:
  - alert: BespokeHubNotServing
    expr: absent(bespoke_hub_serving == 1)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No hub is serving, so no placement is decided and no rollout moves.

  - alert: BespokeRolloutHalted
    expr: max by (cluster) (bespoke_rollouts{state=~"Halted|Unverified"}) > 0
    for: 10m
    labels: {severity: warning}
    annotations:
      summary: A rollout has stopped, and waits for a cluster to recover or for a correction.

  - alert: BespokeRemovalsHeld
    expr: max by (cluster, name) (bespoke_rollout_departures{state="Held"}) > 0
    for: 1m
    labels: {severity: critical}
    annotations:
      summary: Over half of the clusters of {{ $labels.name }} have left. They keep their works, and get no updates, until somebody acts.
