// Package plugin is `kubectl bespoke`: what every cluster will get, why, and how a rollout is going.
package plugin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"
	"golang.org/x/term"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/bespoke-agent/bespoke/plugin/source"
)

// ANSI colours.
const red, green, yellow = 31, 32, 33

// exitError ends a command that has said all there is to say.
type exitError int

func (e exitError) Error() string { return fmt.Sprint("exit status ", int(e)) }

// session is what all commands share.
type session struct {
	genericiooptions.IOStreams
	flags   *genericclioptions.ConfigFlags
	output  string
	files   []string
	cluster string
	secrets bool
}

// Run runs the plugin and returns its exit status.
func Run(ctx context.Context, version string, args []string, streams genericiooptions.IOStreams) int {
	s := &session{IOStreams: streams, flags: genericclioptions.NewConfigFlags(true)}
	// Here --cluster names a managed cluster, not an entry of the kubeconfig.
	s.flags.ClusterName = nil
	root := &cobra.Command{
		Use: "kubectl-bespoke", Short: "See what every cluster will get, why, and how a rollout is going", Version: version,
		Annotations: map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl bespoke"}, SilenceErrors: true, SilenceUsage: true,
		PersistentPreRunE: func(*cobra.Command, []string) error {
			if !slices.Contains([]string{"", "yaml", "json"}, s.output) {
				return fmt.Errorf("--output must be yaml or json, not %q", s.output)
			}
			return nil
		},
	}
	s.flags.AddFlags(root.PersistentFlags())
	root.PersistentFlags().StringVarP(&s.output, "output", "o", "", "Print yaml or json")
	_ = root.RegisterFlagCompletionFunc("output", cobra.FixedCompletions([]string{"yaml", "json"}, cobra.ShellCompDirectiveNoFileComp))
	root.AddCommand(s.renderCommand(), s.diffCommand(), s.explainCommand(), s.statusCommand(), s.packCommand(), s.joinCommand())
	root.SetArgs(args)
	root.SetOut(s.Out)
	root.SetErr(s.ErrOut)
	command, err := root.ExecuteContextC(ctx)
	if code, said := errors.AsType[exitError](err); said || err == nil {
		return int(code)
	}
	fmt.Fprintln(s.ErrOut, "error:", plain(err.Error()))
	if command.Name() == "diff" {
		return diffFailed
	}
	return 1
}

func (s *session) addFiles(command *cobra.Command, required bool) {
	command.Flags().StringArrayVarP(&s.files, "filename", "f", nil, "A file, a folder, or - for standard input; repeatable")
	if required {
		_ = command.MarkFlagRequired("filename") // it was just defined
	}
}

func (s *session) addCluster(command *cobra.Command, usage string) {
	command.Flags().StringVar(&s.cluster, "cluster", "", usage)
	_ = command.RegisterFlagCompletionFunc("cluster", s.completeCluster)
}

func (s *session) addShowSecrets(command *cobra.Command) {
	command.Flags().BoolVar(&s.secrets, "show-secrets", false, "Print the values of Secrets")
}

func (s *session) namespace() string {
	if namespace, _, err := s.flags.ToRawKubeConfigLoader().Namespace(); err == nil {
		return namespace
	}
	return "default"
}

// hubConfig refuses an empty configuration, for which client-go would try a port on this machine.
func (s *session) hubConfig() (*rest.Config, error) {
	raw, err := s.flags.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return nil, err
	}
	if raw.CurrentContext == "" && *s.flags.Context == "" && *s.flags.APIServer == "" && os.Getenv("KUBERNETES_SERVICE_HOST") == "" {
		return nil, errors.New("there is no kubeconfig for the hub: give --kubeconfig or --context")
	}
	config, err := s.flags.ToRESTConfig()
	if err == nil {
		config.QPS = -1
	}
	return config, err
}

func (s *session) readHub(ctx context.Context, scope source.Scope) (*source.Fleet, error) {
	config, err := s.hubConfig()
	if err != nil {
		return nil, err
	}
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return source.FromHub(ctx, client, scope)
}

func (s *session) readFiles(args ...string) (*source.Fleet, error) {
	if len(s.files) == 0 {
		return &source.Fleet{}, nil
	}
	documents, err := source.Read(append(s.files, args...), s.In)
	if err != nil {
		return nil, err
	}
	return source.FromFiles(documents, s.namespace())
}

// hubFor reads the hub, unless the files bring their own clusters and works.
func (s *session) hubFor(ctx context.Context, change *source.Fleet) (*source.Fleet, error) {
	if len(change.Clusters) > 0 && len(change.Works)+len(change.ReplicaSets) > 0 {
		return &source.Fleet{}, nil
	}
	hub, err := s.readHub(ctx, source.Scope{Cluster: s.cluster})
	if err != nil {
		return nil, fmt.Errorf("%w (to work without a hub, pass ManagedClusters and works with -f)", err)
	}
	return hub, nil
}

// emit prints a value as YAML or, if that was asked for, as JSON.
func emit[T any](s *session, value T) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if text = append(text, '\n'); err == nil && s.output != "json" {
		text, err = toYAML(text)
	}
	if err == nil {
		_, err = s.Out.Write(text)
	}
	return err
}

// toYAML first escapes the characters that JSON may hold as they are, and YAML may not.
func toYAML(text []byte) ([]byte, error) {
	var escaped bytes.Buffer
	for _, r := range string(text) {
		if r >= 0x7f && r <= 0x9f || r == 0xfffe || r == 0xffff {
			fmt.Fprintf(&escaped, `\u%04x`, r)
		} else {
			escaped.WriteRune(r)
		}
	}
	return yaml.JSONToYAML(escaped.Bytes())
}

func isTerminal(w io.Writer) bool {
	file, isFile := w.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

// width is that of the terminal, or zero if the writer is none or doesn't tell.
func width(w io.Writer) int {
	file, isFile := w.(*os.File)
	if !isFile {
		return 0
	}
	columns, _, _ := term.GetSize(int(file.Fd()))
	return max(columns, 0)
}

func (s *session) paint(colour int, text string) string {
	if !isTerminal(s.Out) || os.Getenv("NO_COLOR") != "" {
		return text
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", colour, text)
}

// plain makes text from a cluster or a file into one line that a terminal takes no commands from.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return ' '
	}, text)
}
