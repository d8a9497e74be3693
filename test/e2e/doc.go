// Package e2e installs the image and the charts with Helm on a cluster that has a real kubelet and
// containerd. Its specs have the build tag e2e, and `make test-e2e` runs them under ./isolate.
package e2e
