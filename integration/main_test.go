package integration

import (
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

var need = harness.Need
