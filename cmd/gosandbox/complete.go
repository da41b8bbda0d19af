package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"gosandbox/internal/spec"
)

func completionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "completion bash|zsh|fish",
		Short: "Print a shell's completion script",
		Example: `
source <(gosandbox completion bash)
gosandbox completion zsh >"${fpath[1]}/_gosandbox"
gosandbox completion fish >~/.config/fish/completions/gosandbox.fish`,
		Long:              "make install and the packages put these in place. The one for bash needs the bash-completion package.",
		ValidArgsFunction: firstOf("bash", "zsh", "fish"),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch root, out := cmd.Root(), cmd.OutOrStdout(); strings.Join(args, " ") {
			case "bash":
				return root.GenBashCompletionV2(out, true)
			case "zsh":
				return root.GenZshCompletion(out)
			case "fish":
				return root.GenFishCompletion(out, true)
			}
			return &spec.Problem{Cause: "completion takes the name of one shell", Remedy: "write " + synopsis(cmd)}
		},
	}
}

// describeArguments tells cobra what a subcommand takes. That is for completion
// alone: the subcommand reads its own flags.
func describeArguments(cmd *cobra.Command, mode spec.Mode) {
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	for _, o := range spec.Options() {
		if !o.Takes(mode) {
			continue
		}
		if o.List {
			flags.StringArrayP(o.Name, o.Short, nil, o.Help)
		} else {
			flags.StringP(o.Name, o.Short, "", o.Help)
		}
		if o.Kind == spec.KindSwitch || o.Kind == spec.KindOptional {
			flags.Lookup(o.Name).NoOptDefVal = "true"
		}
		_ = cmd.RegisterFlagCompletionFunc(o.Name, valuesOf(o)) // the flag is new, and exists
	}
	switch {
	case cmd.Name() == "profile":
		cmd.ValidArgsFunction = profileArguments
	case cmd.Name() == "bwrap":
		cmd.DisableFlagParsing = true
	case mode == spec.ModeBroker:
		cmd.ValidArgsFunction = cobra.NoFileCompletions
	default:
		cmd.ValidArgsFunction = commandWords
	}
}

func valuesOf(o spec.Option) cobra.CompletionFunc {
	switch {
	case o.Choices != nil:
		return cobra.FixedCompletions(o.Choices, cobra.ShellCompDirectiveNoFileComp)
	case o.Kind == spec.KindOptional:
		return cobra.FixedCompletions([]string{o.Value}, cobra.ShellCompDirectiveNoFileComp)
	case o.Kind == spec.KindProfile:
		return profileNames
	case o.Value == "DIR":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	case o.Kind == spec.KindPath, o.Kind == spec.KindSocket:
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	case o.Kind == spec.KindEnv, o.Name == "unset-env":
		return variableNames
	}
	return cobra.NoFileCompletions
}

// firstOf completes a first argument, and no later one.
func firstOf(words ...string) cobra.CompletionFunc {
	return func(_ *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return matching(words, prefix), cobra.ShellCompDirectiveNoFileComp
	}
}

// matching leaves out words that need quoting: the scripts pass candidates
// through the shell's own expansion.
func matching(words []string, prefix string) (found []string) {
	for _, word := range words {
		if name, _, _ := strings.Cut(word, "\t"); strings.HasPrefix(name, prefix) && spec.Quote(name) == name {
			found = append(found, word)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func profileArguments(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if slices.Equal(args, []string{"show"}) {
		return profileNames(cmd, nil, prefix)
	}
	return firstOf("list", "show")(cmd, args, prefix)
}

// profileNames leaves the shell to offer files when no name matches.
func profileNames(_ *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	var names []string
	for _, p := range spec.Profiles(caller()) {
		names = append(names, cobra.CompletionWithDesc(p.Name, p.Summary))
	}
	return orFiles(matching(names, prefix))
}

func variableNames(_ *cobra.Command, _ []string, prefix string) ([]string, cobra.ShellCompDirective) {
	var names []string
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		names = append(names, name)
	}
	return matching(names, prefix), cobra.ShellCompDirectiveNoFileComp
}

// commandWords offers the programs on the PATH, then files.
func commandWords(_ *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	if len(args) > 0 || prefix == "" {
		return orFiles(nil)
	}
	var names []string
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		entries, _ := os.ReadDir(dir) // a PATH often names missing directories
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
	}
	return orFiles(matching(names, prefix))
}

func orFiles(words []string) ([]string, cobra.ShellCompDirective) {
	if len(words) == 0 {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return words, cobra.ShellCompDirectiveNoFileComp
}
