package cli

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caddycombo/caddy-combo/module/config"
)

func keyCommand() *cobra.Command {
	return &cobra.Command{
		Use: "key <name>", Short: "Prints a new client key, and the block that admits it", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return printKey(cmd.OutOrStdout(), args[0]) },
	}
}

var bareWord = regexp.MustCompile(`^[\w.@-]+$`)

func printKey(out io.Writer, name string) error {
	// A Caddyfile would read these as something else, even in quotes.
	if name == "" || printable(name) != name || strings.ContainsAny(name, `{}"\`) {
		return errors.New(`a name must be printable text without { } " or \`)
	}
	if !bareWord.MatchString(name) {
		name = `"` + name + `"`
	}
	key := "sk-combo-" + strings.ToLower(rand.Text())
	_, err := fmt.Fprintf(out, "# The key, which is stored nowhere: %s\nclient_key %s%x {\n\tname %s\n}\n", key, config.HashPrefix, sha256.Sum256([]byte(key)), name)
	return err
}
