// Package upgrade tests that today's agent and hub take over, whole, what a release stored.
//
// The folder testdata/35be6b3 has what the programs of that commit left on a hub and two spokes, after they were
// given the files of testdata/scenario between real API servers. The specs put those objects straight into the
// etcd of fresh API servers, as a restore of etcd would. That keeps every UID, and with it the fingerprints in the
// agent's records, which are keyed by a work's UID. Only two things are rewritten: the hub's hash, which comes from
// its address, and the times, which move up to the present so that soaks and grace periods are still running.
//
// A release's fixtures never change. To record another, build its agent and hub into a folder, and run:
//
//	go test ./test/upgrade -ginkgo.focus recorder -programs FOLDER -release COMMIT
//
// Then add the commit to the specs' table.
package upgrade
