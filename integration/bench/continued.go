//go:build unix

package main

import (
	"crypto/rand"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddycombo/caddy-combo/integration/script"
)

// heldAgent is an agent that names its previous response, which the provider holds too.
// The gateway is sent only what is new, and sends only that on. It still reads the rest
// from its store, to be ready for a failover. The proxy is posted all of it.
func heldAgent(size int) workload {
	w := agent(script.Responses, size)
	w.name = fmt.Sprintf("%d KB agent, a turn by its id", size>>10)
	w.model = "by-holder"
	w.request = strings.Replace(conversation(script.Responses, w.model, size), notStored, "", 1)
	w.limit = 1.5
	w.earlierTurns = 1
	return w
}

// continuedAgent is heldAgent at a provider that keeps nothing, for which the gateway
// translates the whole conversation.
func continuedAgent(to script.Protocol, size int) workload {
	w := translatedAgent(script.Responses, to, size)
	w.name = fmt.Sprintf("%d KB agent, a turn by its id, from %s", size>>10, to)
	w.request = strings.Replace(w.request, notStored, "", 1)
	w.limit = 1.5
	w.earlierTurns = 1
	return w
}

// afterManyTurns is a continued agent whose conversation has grown turn by turn, as a
// real one does. The gateway has then kept it in as many pieces.
func afterManyTurns(w workload) workload {
	w.earlierTurns = 50
	w.name += fmt.Sprintf(", after %d turns", w.earlierTurns)
	return w
}

var responseID = regexp.MustCompile(`"id":("resp_[^"]*")`)

// nextTurn sends a workload's whole conversation, and returns a request that continues it.
func (b *bench) nextTurn(s *server, w workload) (string, error) {
	var items []string
	for _, item := range gjson.Get(w.request, "input").Array() {
		items = append(items, item.Raw)
	}
	previous := "null"
	turnOf := func(items ...string) string {
		return fmt.Sprintf(`{"model":%q,"stream":true,"previous_response_id":%s,"input":[%s]}`,
			w.model, previous, strings.Join(items, ","))
	}
	for n := range w.earlierTurns {
		first, next := n*len(items)/w.earlierTurns, (n+1)*len(items)/w.earlierTurns
		w.request = turnOf(items[first:next]...)
		var err error
		previous, err = b.sendEarlierTurn(s, w)
		if err != nil {
			return "", err
		}
	}
	return turnOf(lastMessage), nil
}

// sendEarlierTurn sends a workload's request, and returns its response's id as JSON.
func (b *bench) sendEarlierTurn(s *server, w workload) (string, error) {
	// The later replies all have one id, so this one needs another.
	reply := strings.ReplaceAll(w.reply.Body(), "resp_1", "resp_"+rand.Text())
	b.upstream.Set(script.Always(script.Stream(script.Say(reply))), "up")
	response, err := s.post(w, 0)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	events, err := io.ReadAll(response.Body)
	if err != nil {
		return "", err
	}
	id := responseID.FindSubmatch(events)
	if id == nil {
		return "", fmt.Errorf("%s: the response has no id: %.300s", w.name, events)
	}
	return string(id[1]), nil
}
