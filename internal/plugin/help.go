package plugin

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/bespoke-agent/bespoke/internal/console"
)

const helpColumns = 80

// fitHelp wraps the help pages, and keeps kubectl's rarer connection flags to the first one.
func fitHelp(root *cobra.Command) {
	shorter := strings.NewReplacer(".FlagUsages", fmt.Sprint(".FlagUsagesWrapped ", helpColumns), "more information about", "more about")
	root.SetUsageTemplate(shorter.Replace(root.UsageTemplate()))
	printHelp := root.HelpFunc()
	root.SetHelpFunc(func(command *cobra.Command, args []string) {
		command.Long = wrapParagraphs(command.Long)
		if !command.HasParent() {
			printHelp(command, args)
			return
		}
		root.PersistentFlags().VisitAll(func(flag *pflag.Flag) {
			flag.Hidden = !slices.Contains([]string{"context", "kubeconfig", "namespace", "output"}, flag.Name)
		})
		printHelp(command, args)
		fmt.Fprintf(command.OutOrStdout(), "\nUse \"%s --help\" for the other flags that connect to the hub.\n", root.CommandPath())
	})
}

// wrapParagraphs leaves the lines that fit as they are, with their indentation.
func wrapParagraphs(text string) string {
	var lines []string
	for line := range strings.SplitSeq(text, "\n") {
		lines = append(lines, console.FitLine(line, helpColumns)...)
	}
	return strings.Join(lines, "\n")
}
