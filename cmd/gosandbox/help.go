package main

import (
	"github.com/spf13/cobra"
)

func rootCommand() *cobra.Command {
	root := &cobra.Command{Use: "gosandbox", Short: "Run a command in a sandbox", SilenceErrors: true, SilenceUsage: true}
	for _, sub := range subcommands() {
		root.AddCommand(&cobra.Command{Use: sub.name + " " + sub.usage, Short: sub.summary, Example: sub.example, Run: func(*cobra.Command, []string) {}})
	}
	return root
}
