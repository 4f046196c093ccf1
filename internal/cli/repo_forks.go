package cli

import "github.com/spf13/cobra"

func repoForksCommand() *cobra.Command { return &cobra.Command{Use: "forks"} }
