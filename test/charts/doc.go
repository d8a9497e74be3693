// Package charts tests the Helm charts: what they render, what they refuse, and what they do to real API servers.
package charts
