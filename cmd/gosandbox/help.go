package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"gosandbox/internal/spec"
)

// rootCommand is the tree behind help, completion and mistakes. It sets no
// template: one would keep every method of every type in the binary.
func rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "gosandbox SUBCOMMAND [ARG...]",
		Short: "Run a command in a sandbox",
		Example: `
gosandbox run -- make test
gosandbox run -p node --allow registry.example.com -- npm ci
gosandbox run --explain -- ./build.sh
gosandbox probe`,
		Long: "By default the command can write to the working directory and read the system's programs. " +
			"It gets no network, none of your other files and few of your variables.\n" +
			"See gosandbox SUBCOMMAND --help, gosandbox(1) and gosandbox-profile(5).",
		Args:               cobra.ArbitraryArgs,
		RunE:               withoutSubcommand,
		DisableFlagParsing: true,
		SilenceErrors:      true,
		SilenceUsage:       true,
	}
	root.PersistentFlags().BoolP("help", "h", false, "print help")
	root.Flags().Bool("version", false, "print the version")
	for _, sub := range subcommands() {
		cmd := &cobra.Command{Use: sub.name + " " + sub.usage, Short: sub.summary, Example: sub.example}
		// dispatch has run any that came first, so a flag came before this one.
		cmd.RunE = func(cmd *cobra.Command, _ []string) error { return misplacedFlag(cmd, nil) }
		describeArguments(cmd, sub.mode)
		root.AddCommand(cmd)
	}
	root.AddCommand(completionCommand())
	root.SetHelpCommand(helpCommand())
	root.SetHelpFunc(func(cmd *cobra.Command, _ []string) { _ = printHelp(cmd) })
	root.SetFlagErrorFunc(misplacedFlag)
	return root
}

func helpCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "help [SUBCOMMAND]",
		Short:   "Print a subcommand's examples and flags",
		Example: "gosandbox help run",
		ValidArgsFunction: func(cmd *cobra.Command, args []string, word string) ([]string, cobra.ShellCompDirective) {
			return firstOf(subcommandNames(cmd.Root())...)(cmd, args, word)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, _, err := cmd.Root().Find(args)
			if err != nil || !topic.HasParent() && len(args) > 0 {
				return unknownSubcommand(cmd.Root(), args[0], "see gosandbox --help")
			}
			return printHelp(topic)
		},
	}
}

func withoutSubcommand(root *cobra.Command, args []string) error {
	const try = "try gosandbox run -- COMMAND, or see gosandbox --help"
	if len(args) == 0 {
		return &spec.Problem{Cause: "no subcommand was given", Remedy: try}
	}
	switch word := args[0]; {
	case word == "-h", word == "--help":
		return printHelp(root)
	case word == "--version", word == "version":
		_, err := fmt.Println("gosandbox", currentVersion())
		return err
	case strings.HasPrefix(word, "-"):
		return &spec.Problem{Cause: "a subcommand must come before " + spec.Quote(word), Remedy: try}
	default:
		return unknownSubcommand(root, word, "to run it in a sandbox, write gosandbox run -- "+spec.Quote(word))
	}
}

func unknownSubcommand(root *cobra.Command, word, remedy string) error {
	if near := spec.Nearest(word, subcommandNames(root)); near != "" {
		remedy = "did you mean gosandbox " + near + "?\n" + remedy
	}
	return &spec.Problem{Cause: "unknown subcommand " + spec.Quote(word), Remedy: remedy}
}

// misplacedFlag leaves out the parser's error, which holds the flag unquoted.
func misplacedFlag(cmd *cobra.Command, _ error) error {
	return &spec.Problem{Cause: "a flag is out of place", Remedy: "write " + synopsis(cmd)}
}

func subcommandNames(root *cobra.Command) (names []string) {
	for _, cmd := range root.Commands() {
		if !cmd.Hidden {
			names = append(names, cmd.Name())
		}
	}
	return names
}

func synopsis(cmd *cobra.Command) string {
	if cmd.HasParent() {
		return "gosandbox " + cmd.Use
	}
	return cmd.Use
}

func printHelp(cmd *cobra.Command) error {
	_, err := io.WriteString(cmd.OutOrStdout(), helpPage(cmd))
	return err
}
