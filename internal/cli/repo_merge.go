package cli

import "github.com/spf13/cobra"

func repoMergeCommand() *cobra.Command { return &cobra.Command{Use: "merge"} }
