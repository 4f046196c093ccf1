package cli

import "github.com/spf13/cobra"

func repoReviewsCommand() *cobra.Command { return &cobra.Command{Use: "reviews"} }
