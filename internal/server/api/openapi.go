package api

import (
	_ "embed" // For openAPI.
	"io"
)

//go:embed openapi.yaml
var openAPI string

func describeAPI(c *call) error {
	c.Header().Set("Content-Type", "application/yaml")
	_, err := io.WriteString(c, openAPI)
	return err
}
