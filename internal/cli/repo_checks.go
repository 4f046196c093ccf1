package cli

import "github.com/spf13/cobra"

func repoChecksCommand() *cobra.Command { return &cobra.Command{Use: "checks"} }
