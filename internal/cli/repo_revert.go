package cli

import "github.com/spf13/cobra"

func repoRevertCommand() *cobra.Command { return &cobra.Command{Use: "revert"} }

func repoCherryPickCommand() *cobra.Command { return &cobra.Command{Use: "cherry-pick"} }
