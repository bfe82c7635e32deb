// Package completion helps commands to complete words in a shell.
package completion

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// Flag registers a flag's completion. It panics if that fails, which only a mistake in the code can cause.
func Flag(cmd *cobra.Command, name string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(name, complete); err != nil {
		panic(err)
	}
}

// Offer returns the words that start with what was typed, sorted and each once.
func Offer(words []string, typed string) ([]string, cobra.ShellCompDirective) {
	words = slices.DeleteFunc(words, func(w string) bool { return !strings.HasPrefix(w, typed) })
	slices.Sort(words)
	return slices.Compact(words), cobra.ShellCompDirectiveNoFileComp
}
