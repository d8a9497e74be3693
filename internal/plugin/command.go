// Package plugin is `kubectl bespoke`: what every cluster will get, why, and how a rollout is going.
package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/bespoke-agent/bespoke/internal/engine"
)

const fieldManager = "kubectl-bespoke"

// exitError is the exit status of a command that has already printed why it fails.
type exitError int

func (e exitError) Error() string { return fmt.Sprint("exit status ", int(e)) }

// session is what all commands share.
type session struct {
	input
	printer
	charts
	checks
}

// Plugin is the program.
type Plugin struct {
	Version string
	// Engine renders charts and unpacks artifacts. Commands that meet neither don't run it.
	Engine engine.Program
}

// Run runs the plugin and returns its exit status.
func (p Plugin) Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	s := &session{input: input{stdin: &readOnce{reader: streams.In}, flags: genericclioptions.NewConfigFlags(true)}, printer: printer{Out: streams.Out, ErrOut: streams.ErrOut}}
	s.registries.Watch, s.renderer.Expand = s.watch, s.fetcher.Expand
	s.warn = s.printNotes
	s.fetcher.Engine, s.fetcher.Registries = p.Engine, &s.registries
	// Here --cluster names a managed cluster, not an entry of the kubeconfig.
	s.flags.ClusterName = nil
	// Until parsed is set, an error is about the command line.
	var parsed bool
	root := &cobra.Command{
		Use: "kubectl-bespoke", Short: "See what every cluster will get, why, and how a rollout is going", Version: p.Version,
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl bespoke"}, SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			if err := cmp.Or(command.ValidateRequiredFlags(), command.ValidateFlagGroups()); err != nil {
				return err
			}
			parsed = true
			if formats := formatsOf(command); s.output != "" && !slices.Contains(formats, s.output) {
				return fmt.Errorf("--output must be %s, not %q", strings.Join(formats, " or "), s.output)
			}
			return nil
		},
	}
	s.flags.AddFlags(root.PersistentFlags())
	root.PersistentFlags().StringVarP(&s.output, "output", "o", "", "Print yaml or json; diff also prints markdown")
	_ = root.RegisterFlagCompletionFunc("output", func(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		return formatsOf(command), cobra.ShellCompDirectiveNoFileComp
	})
	root.AddCommand(
		(&renderOptions{s}).command(), (&diffOptions{session: s}).command(), (&explainOptions{s}).command(), (&statusOptions{session: s}).command(),
		(&approveOptions{session: s}).command(), (&packOptions{session: s}).command(), (&joinOptions{session: s}).command(),
		(&clustersOptions{session: s}).command(), (&leaveOptions{session: s}).command(), (&handbackOptions{session: s}).command(),
		(&pauseOptions{session: s, pause: true}).command(), (&pauseOptions{session: s}).command(),
		(&historyOptions{session: s}).command(), (&undoOptions{session: s}).command(),
	)
	fitHelp(root)
	root.SetArgs(args)
	root.SetOut(s.Out)
	root.SetErr(s.ErrOut)
	command, err := root.ExecuteContextC(ctx)
	if code, ok := errors.AsType[exitError](err); ok || err == nil {
		return int(code)
	}
	message := err.Error()
	if !parsed {
		message = withAdvice(command, message)
	}
	s.printErrors(message)
	if command.Name() == "diff" {
		return diffFailed
	}
	return 1
}

func formatsOf(command *cobra.Command) []string {
	if command.Name() == "diff" {
		return []string{"yaml", "json", markdown}
	}
	return []string{"yaml", "json"}
}

// withAdvice ends a complaint about the command line with what to type, on the same line.
func withAdvice(command *cobra.Command, complaint string) string {
	complaint, similar, suggests := strings.Cut(complaint, "\n\nDid you mean this?")
	complaint = strings.TrimSuffix(complaint, fmt.Sprintf(" for %q", command.CommandPath()))
	if suggests {
		return fmt.Sprintf("%s; did you mean %s?", complaint, strings.Join(strings.Fields(similar), " or "))
	}
	return fmt.Sprintf(`%s; see "%s --help"`, complaint, command.CommandPath())
}

func (s *session) addFiles(command *cobra.Command, required bool) {
	command.Flags().StringArrayVarP(&s.files, "filename", "f", nil, "A file, a folder, or - for standard input; repeatable")
	command.Flags().StringArrayVarP(&s.kustomizations, "kustomize", "k", nil, "A folder to build with kustomize; repeatable")
	if required {
		command.MarkFlagsOneRequired("filename", "kustomize")
	}
}

func (s *session) addCluster(command *cobra.Command, usage string) {
	command.Flags().StringVar(&s.cluster, "cluster", "", usage)
	_ = command.RegisterFlagCompletionFunc("cluster", s.completeCluster)
}

func (s *session) addShowSecrets(command *cobra.Command) {
	command.Flags().BoolVar(&s.secrets, "show-secrets", false, "Print the values of Secrets")
}
