package integration

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/caddycombo/caddy-combo/integration/harness"
	"github.com/caddycombo/caddy-combo/integration/harness/live"
	"github.com/caddycombo/caddy-combo/integration/script"
)

type (
	world    = live.Caddy
	question = harness.Question
)

const (
	chat, responses, messages = script.Chat, script.Responses, script.Messages

	pair = "combo combo a/m b/m"
)

func TestMain(m *testing.M) { live.Main(m) }

// checks returns a world with no gateway, for its assertions.
func checks(t *testing.T) *harness.World { return &harness.World{TB: t} }

// need returns the first of the programs that is installed, or skips the test.
func need(t *testing.T, programs ...string) string {
	for _, program := range programs {
		if path, err := exec.LookPath(program); err == nil {
			return path
		}
	}
	notice := fmt.Sprintf("%s is skipped: %s is not installed", t.Name(), programs[0])
	if os.Getenv("COMBO_NO_SKIP") != "" {
		t.Fatal(notice)
	}
	// go test hides all that a passing package prints.
	if terminal, err := os.OpenFile("/dev/tty", os.O_WRONLY, 0); err == nil {
		_, _ = fmt.Fprintln(terminal, notice)
		_ = terminal.Close()
	}
	t.Skip(notice)
	return ""
}
