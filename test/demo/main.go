// Demo runs Bespoke between a hub and three spokes on loopback, applies the examples, and prints
// what it reads back from the clusters. It exits non-zero if that is not what the examples promise.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

// exitInterrupted is what a shell reports for a command that Ctrl-C ended.
const exitInterrupted = 130

func main() {
	keep := flag.Bool("keep", false, "leave the clusters running until Ctrl-C")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, *keep)
	interrupted := ctx.Err() != nil
	stop()

	switch {
	case err != nil && interrupted:
		fmt.Fprintln(os.Stderr, "\nInterrupted.")
		os.Exit(exitInterrupted)
	case err != nil:
		fmt.Fprintln(os.Stderr, "\nThe demo failed:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, keep bool) (err error) {
	d := &demo{out: &narrator{to: os.Stdout}}
	defer func() { err = errors.Join(err, d.tearDown()) }()

	for _, act := range []func(context.Context) error{
		d.setUp, d.tailor, d.overrideOnHub, d.handOver, d.goodRelease, d.badImage, d.badOverride, d.rollBack,
	} {
		if err := act(ctx); err != nil {
			return fmt.Errorf("%w%s", err, d.logs())
		}
	}
	if keep {
		d.invite()
		<-ctx.Done()
	}
	d.out.heading("Stopping")
	if err := d.out.step("Stopping the agents", d.stopAgents); err != nil {
		return fmt.Errorf("%w%s", err, d.logs())
	}
	d.out.say("Everything was as expected. To explore the clusters yourself: make demo KEEP=1")
	return nil
}
